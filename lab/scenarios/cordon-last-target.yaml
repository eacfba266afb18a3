description: Drain the only target. It stays registered, and the drain is let go with the reason.
tags: [guard]
nodes: 1
ingress: {balancer: nlb, policy: Cluster, replicas: 1}
steps:
  - kubectl: cordon node-1
  - expect:
      departures: [{subject: node-1, phase: Waiting, reason: FloorReached}]
      targets: {node-1: healthy}
    for: 3s
  # Nothing can serve once the only ingress pod is evicted.
  - stopTraffic: true
  - drain: node-1
  - expect:
      departures: [{subject: node-1, released: LastTarget}]
      event: {node: node-1, reason: LastTarget}
      targets: {node-1: registered}
      labelled: 0
      awsWrites: 0
    for: 3s
