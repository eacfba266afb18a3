description: Drain and terminate a node that runs an ingress pod, behind an NLB with policy Local.
tags: [e2e, preview]
nodes: 3
ingress: {balancer: nlb, policy: Local, replicas: 2}
steps:
  - drain: node-1
  - terminate: node-1
  - expect:
      departures: [{subject: node-1, phase: Done, released: Drained}]
