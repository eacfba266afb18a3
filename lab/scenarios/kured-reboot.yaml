description: kured drains a node and reboots it. The node comes back, and is put back.
tags: [ci]
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
steps:
  - kured: node-1
  - expect:
      targets: {node-1: healthy}
      departures: [{subject: node-1, phase: Cancelled}]
      labelled: 0
