description: Drain and terminate a node that runs an ingress pod, behind an NLB with policy Cluster.
tags: [ci, preview]
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
steps:
  - drain: node-1
  - terminate: node-1
  - expect:
      departures: [{subject: node-1, phase: Done, released: Drained}]
