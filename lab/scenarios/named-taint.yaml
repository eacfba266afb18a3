description: A remover of the operator's own marks a node with a taint that the settings name, and later takes it off.
tags: [guard]
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
offramp: {settings: {taints: [example.com/retiring]}}
steps:
  - kubectl: taint node node-3 example.com/retiring:NoSchedule
  - expect: {departures: [{subject: node-3, cause: Taint, released: Drained}], targets: {node-3: gone}}
  - kubectl: taint node node-3 example.com/retiring-
  - expect: {departures: [{subject: node-3, phase: Cancelled}], targets: {node-3: registered}}
