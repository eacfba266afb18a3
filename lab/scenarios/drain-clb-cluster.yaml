description: Drain and terminate a node that runs an ingress pod, behind a Classic balancer with policy Cluster.
tags: [e2e, preview]
nodes: 3
ingress: {balancer: clb, policy: Cluster, replicas: 2}
steps:
  - drain: node-1
  - terminate: node-1
  - expect:
      departures: [{subject: node-1, phase: Done, released: Drained}]
