description: An NLB with ip targets goes on sending for 1.5 times its settle, through a drain and a rollout. With --agent=false, requests are dropped.
tags: [e2e]
nodes: 5
ingress: {balancer: nlb, targets: ip, replicas: 2}
cloud: {deregistrationDelay: 20s, networkLag: 12s}
traffic: {rate: 100}
# The limit keeps the first lag from raising settle, so that each departure rests on its own witness.
offramp: {agent: true, settings: {settle: {nlb: 8s}, serviceLimits: {maxSettle: 8s}}}
steps:
  - drain: node-1
  - terminate: node-1
  - expect: {ingressPods: 2, healthy: 2}
  - rollout: ingress
  - expect:
      ingressPods: 2
      departures:
        - {kind: Pod, verdict: Clean, status: '"decidedBy":"Evidence"', count: 3}
        - {verdict: AtRisk, count: 0}
