description: Drain and terminate a node that has no pod to evict but forwards traffic, under policy Cluster.
tags: [preview]
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
steps:
  - drain: node-3
  - terminate: node-3
  - expect:
      departures: [{subject: node-3, phase: Done, released: Drained}]
