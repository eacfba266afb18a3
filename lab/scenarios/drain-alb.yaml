description: Drain and terminate a node behind an ALB with instance targets.
tags: [preview]
nodes: 3
ingress: {balancer: alb, policy: Cluster, replicas: 2}
steps:
  - drain: node-1
  - terminate: node-1
  - expect:
      departures: [{subject: node-1, phase: Done, released: Drained}]
