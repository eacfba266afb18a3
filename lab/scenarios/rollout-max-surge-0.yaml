description: Restart a Deployment that deletes before it creates, behind a Classic balancer with policy Local.
tags: [preview]
nodes: 4
ingress: {balancer: clb, policy: Local, replicas: 2, maxSurge: 0, maxUnavailable: 1}
steps:
  - rollout: ingress
  - expect:
      ingressPods: 2
      departures: [{kind: Pod, phase: Done, count: 2}, {released: DeadlineReached, count: 0}]
      labelled: 0
