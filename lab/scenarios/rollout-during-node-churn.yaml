description: Restart a lone replica while nodes come and go, so that the cloud controller registers its node again and again.
tags: [guard]
nodes: 2
ingress: {balancer: nlb, policy: Local, replicas: 1}
steps:
  - churn: 2s
  - rollout: ingress
  - expect:
      ingressPods: 1
      departures: [{kind: Pod, phase: Done, returns: 1 or more, count: 1}, {released: DeadlineReached, count: 0}]
      labelled: 0
