description: Restart a lone replica that may go before its replacement is ready, behind an NLB with policy Local.
tags: [preview]
nodes: 2
ingress: {balancer: nlb, policy: Local, replicas: 1, maxUnavailable: 1}
steps:
  - rollout: ingress
  - expect:
      ingressPods: 1
      departures: [{kind: Pod, phase: Done, count: 1}, {released: DeadlineReached, count: 0}]
      labelled: 0
