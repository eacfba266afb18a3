description: Drain a node while AWS cannot be read. The preview says that the hold runs to its ceiling.
tags: [guard, preview]
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
offramp: {settings: {holds: {eviction: 25s}}}
steps:
  - aws: errors
  - wait: 8s
  - drain: node-3
  - expect: {departures: [{subject: node-3, released: DeadlineReached}]}
