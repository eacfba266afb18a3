description: Every node gets a rebalance recommendation, and none is reclaimed. One at a time is drained, and it is put back after the limit.
tags: [guard]
nodes: 4
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
offramp: {queue: true, settings: {notices: {drainOnRebalance: true, rebalanceLimit: 25s}}}
steps:
  - rebalance: node-1 node-2 node-3 node-4
  - expect: {departures: [{kind: Node, cause: Rebalance, count: 1}], tainted: 1, labelled: 1}
    for: 15s
  - expect: {departures: [{kind: Node, phase: Cancelled}], tainted: 0, registered: 4}
