description: Cordon half the nodes, and then lose the others with no warning. The cordoned ones are put back.
tags: [guard, drops]
nodes: 4
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
steps:
  - kubectl: cordon node-1 node-2
  - expect:
      targets: {node-1: gone, node-2: gone}
  - terminate: node-3
  - terminate: node-4
  - expect:
      targets: {node-1: healthy, node-2: healthy}
      labelled: 0
      event: {reason: FloorBroken}
    within: 25s
    for: 5s
