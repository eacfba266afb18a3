description: In observe mode, enforce one Service. Its rollout drops nothing, while the other ingress and the nodes are only watched.
tags: [guard]
nodes: 4
ingress: {balancer: clb, policy: Local, replicas: 2, count: 2}
offramp: {mode: observe, settings: {enforce: {services: [ingress/ingress-1]}}}
steps:
  - rollout: ingress-1
  - expect:
      departures: [{kind: Pod, phase: Done, released: Quiet, count: 2}]
      writesOnlyTo: ingress-1
      objectWrites: 1 or more
  - stopTraffic: true
  - rollout: ingress-2
  - kubectl: cordon node-4
  - expect:
      departures: [{kind: Pod, phase: Done, reason: Observed, count: 2}, {subject: node-4, reason: Observing}]
      writesOnlyTo: ingress-1
      labelled: 0
      placeholders: 0
    for: 2s
