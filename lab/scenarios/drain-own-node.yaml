description: Drain and terminate the node that runs offramp's leader. The other replica takes over, and the hold never lapses.
tags: [ci, real, guard]
nodes: 3
ingress: {balancer: nlb, policy: Local, replicas: 2}
steps:
  - drain: leader
    prints: evicting pod offramp/offramp-
  - terminate: leader
  - expect:
      departures: [{kind: Node, phase: Done, released: Drained}]
      failedOpen: 0
