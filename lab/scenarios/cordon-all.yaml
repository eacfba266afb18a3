description: Cordon every node. Half of them stay registered, and an uncordon restores the rest.
tags: [ci, guard]
nodes: 4
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
steps:
  - kubectl: cordon node-1 node-2 node-3 node-4
  - expect:
      registered: 2
      healthy: 2
      labelled: 2
      departures: [{phase: Waiting, reason: FloorReached, count: 2}]
    # Long enough for the first two to be gone, when "half" could ratchet down to one.
    for: 12s
  - expect:
      event: {node: node-4, reason: FloorReached}
  - kubectl: uncordon node-4 node-3 node-2 node-1
  - expect:
      healthy: 4
      labelled: 0
      departures: [{phase: Cancelled, count: 4}]
