description: The balancer is slower than any hold may be. The hold ends at its ceiling, and the witness counts what arrives after the stop.
tags: [guard, drops]
nodes: 3
ingress: {balancer: nlb, targets: ip, replicas: 2}
cloud: {deregistrationDelay: 30s, networkLag: 12s}
traffic: {rate: 100}
offramp: {agent: true, settings: {settle: {nlb: 3s}, stopHook: {cap: 6s}}}
steps:
  - kubectl: -n ingress scale deployment/ingress --replicas=1
  - expect:
      departures: [{kind: Pod, phase: Done, verdict: AtRisk}]
      metrics: {'offramp_connections_after_stop_total{kind="Pod",mode="enforce"}': 20 or more}
