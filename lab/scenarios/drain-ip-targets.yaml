description: Drain and terminate a node that runs an ingress pod, behind an NLB with ip targets.
tags: [preview]
nodes: 3
ingress: {balancer: nlb, targets: ip, replicas: 2}
steps:
  - drain: node-1
  - terminate: node-1
  - expect:
      ingressPods: 2
      departures: [{kind: Pod, phase: Done, count: 1}, {released: DeadlineReached, count: 0}]
      labelled: 0
      healthy: 2
