description: Restart the ingress Deployment, behind an NLB with ip targets.
tags: [preview]
nodes: 3
ingress: {balancer: nlb, targets: ip, replicas: 2}
steps:
  - rollout: ingress
  - expect:
      ingressPods: 2
      departures: [{kind: Pod, phase: Done, count: 2}, {released: DeadlineReached, count: 0}]
      labelled: 0
