description: Every node with an ingress pod gets a spot notice at once. Their replacements start elsewhere first.
nodes: 6
ingress: {balancer: nlb, policy: Local, replicas: 3}
cloud: {deregistrationDelay: 300s}
offramp: {queue: true}
steps:
  - {spot: node-1 node-2 node-3, late: 50s}
  - expect:
      terminated: node-1 node-2 node-3
      departures: [{kind: Node, cause: Spot, phase: Done, count: 3}]
    within: 2m
  - expect: {ready: {ingress: 3}}
    within: 2m
