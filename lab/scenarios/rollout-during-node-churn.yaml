description: Restart a lone replica while nodes come and go, behind an NLB under Local. Its node is never deregistered, so nobody can register it anew.
tags: [guard]
nodes: 2
ingress: {balancer: nlb, policy: Local, replicas: 1}
steps:
  - churn: 2s
  - rollout: ingress
  - expect:
      ingressPods: 1
      departures: [{kind: Pod, phase: Done, returns: 0, released: Quiet, count: 1}, {released: DeadlineReached, count: 0}]
      labelled: 0
