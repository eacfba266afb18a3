description: During a zonal shift, cordon the one node that still gets traffic. It stays, since the shifted zone's target is no capacity.
tags: [guard]
nodes: 2
zones: 2
ingress: {balancer: nlb, policy: Local, replicas: 2, crossZone: true}
steps:
  # So that the shift's own cordon leaves its node registered, and healthy.
  - kubectl: annotate node node-2 offramp.dev/cordon=on-drain
  - zonalShift: us-east-1b
  - kubectl: cordon node-1
  - expect:
      departures: [{subject: node-1, phase: Waiting, reason: FloorReached}]
      targets: {node-1: healthy, node-2: healthy}
    for: 5s
  - zonalShift: none
  - expect: {targets: {node-1: deregistered}}
