description: Cordon just the nodes that run Local ingress pods. One of them stays, however many others are registered.
tags: [guard]
nodes: 5
ingress: {balancer: nlb, policy: Local, replicas: 2}
steps:
  - kubectl: cordon node-1 node-2
  - expect:
      registered: 4
      healthy: 1
      labelled: 1
      departures: [{phase: Waiting, reason: FloorReached, count: 1}]
      event: {reason: FloorReached}
    for: 10s
