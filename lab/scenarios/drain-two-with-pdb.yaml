description: Drain two nodes at once, whose pods the floor would let go together, and their budget only one at a time.
nodes: 6
ingress: {balancer: clb, policy: Local, replicas: 4, minAvailable: 3}
always: {serving: 3}
steps:
  - drain: node-1
    meanwhile:
      - drain: node-2
  - terminate: node-1
  - terminate: node-2
  - expect:
      ingressPods: 4
      departures: [{kind: Node, phase: Done, released: Drained, count: 2}, {released: DeadlineReached, count: 0}]
