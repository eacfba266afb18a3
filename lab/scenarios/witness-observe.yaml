description: In observe mode, roll out behind an ALB. The witness reports the connections that came after each stop.
tags: [guard, drops]
nodes: 4
ingress: {balancer: alb, targets: ip, replicas: 2}
cloud: {deregistrationDelay: 20s, applicationLag: 6s}
offramp: {mode: observe, agent: true, settings: {settle: {alb: 7s}}}
steps:
  - wait: 3s
  - rollout: ingress
  - expect:
      departures: [{kind: Pod, phase: Done, reason: Observed, status: '"decidedBy":"Evidence"', count: 2}]
      healthy: 2
  # A request that times out is counted only seconds after it began.
  - stopTraffic: true
  - expect:
      arrivalsWithin: 0.2
      metrics: {'offramp_connections_after_stop_total{kind="Pod",mode="observe"}': 20 or more}
      awsWrites: 0
      objectWrites: 0
    within: 2s
