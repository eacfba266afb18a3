description: A node goes to the group's warm pool and comes back, under the same name. Then it goes there again, and is terminated.
tags: [guard]
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
steps:
  - toWarmPool: node-3
  - expect:
      departures: [{subject: node-3, released: Drained, status: completedAt}]
      targets: {node-3: gone}
  - launch: node-3
  - expect: {departures: [{subject: node-3, phase: Cancelled}], targets: {node-3: healthy}, tainted: 0}
  - toWarmPool: node-3
  - expect: {departures: [{subject: node-3, phase: Released, status: completedAt}]}
  - wait: 2s
  - scaleIn: node-3
  - expect: {terminated: node-3}
    within: 10s
