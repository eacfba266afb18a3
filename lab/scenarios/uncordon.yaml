description: Uncordon a node that has left its balancer. Everything is restored.
tags: [guard]
nodes: 3
ingress: {balancer: clb, policy: Cluster, replicas: 2}
steps:
  - kubectl: cordon node-1
  - expect:
      targets: {node-1: deregistered}
      labelled: 1
      departures: [{subject: node-1, phase: Draining}]
  - kubectl: uncordon node-1
  - expect:
      targets: {node-1: healthy}
      labelled: 0
      placeholders: 0
      departures: [{subject: node-1, phase: Cancelled}, {count: 1}]
