description: Drain and terminate the node that runs the only ingress pod. A replacement must start first.
tags: [preview]
nodes: 2
ingress: {balancer: nlb, policy: Local, replicas: 1}
steps:
  - drain: node-1
  - terminate: node-1
  - expect:
      ingressPods: 1
      departures: [{subject: node-1, phase: Done, released: Drained}, {released: DeadlineReached, count: 0}]
