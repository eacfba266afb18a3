description: The hook fires for an instance that never joined, and for one whose Node is gone while a balancer still has it.
tags: [guard]
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
steps:
  - {launch: node-4, neverJoins: true}
  - scaleIn: node-4
  - expect: {terminated: node-4}
    within: 10s
  - stall: CloudController
  - kubectl: delete node node-3
  - scaleIn: node-3
  - expect: {targets: {node-3: deregistered}, running: node-3}
    within: 10s
  - expect:
      terminated: node-3
      departures: [{count: 0}]
    within: 20s
