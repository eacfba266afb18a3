description: In observe mode, lose a pod and cordon a node. Nothing is written, and the exposure is what the traffic saw.
tags: [ci, guard, drops]
nodes: 3
ingress: {balancer: clb, policy: Local, replicas: 2, minAvailable: 0}
offramp: {mode: observe}
steps:
  - wait: 3s
  - kubectl: -n ingress scale deployment/ingress --replicas=1
  - expect:
      departures: [{kind: Pod, phase: Done, reason: Observed, count: 1}]
      healthy: 1
  - wait: 3s
  # A request that times out is counted only seconds after it began.
  - stopTraffic: true
  - expect:
      exposureWithin: 2s
    within: 2s
  - offramp: history
    prints: Balancers went on using stopped targets for
  - drain: node-3
    neverPrints: denied the request
  - expect:
      departures: [{subject: node-3, reason: Observing}]
      targets: {node-3: registered}
  - terminate: node-3
  - expect:
      departures: [{subject: node-3, phase: Done, reason: Observed}, {count: 2}]
      awsWrites: 0
      objectWrites: 0
