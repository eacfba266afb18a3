description: Drain and terminate a node that runs an ingress pod, behind a Classic balancer with policy Local.
tags: [ci, preview]
nodes: 3
ingress: {balancer: clb, policy: Local, replicas: 2}
steps:
  - drain: node-1
  - terminate: node-1
  - expect:
      departures: [{subject: node-1, phase: Done, released: Drained}]
