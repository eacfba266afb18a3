description: Every node gets a spot notice, and none is left to replace them. The last target serves until the end.
tags: [guard]
nodes: 2
ingress: {balancer: nlb, policy: Local, replicas: 2}
offramp: {queue: true}
steps:
  - {spot: node-1 node-2, late: 90s}
  - expect:
      departures: [{kind: Node, cause: Spot, count: 2}]
      tainted: 2
      healthy: 1 or more
    for: 24s
  - stopTraffic: true
  - expect:
      terminated: node-1 node-2
      departures: [{kind: Node, phase: Done, count: 2}]
