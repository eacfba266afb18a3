description: Every replica runs and none leads. Nothing is held at the gate, the stop hooks wait for the health check, and a later leader catches up.
tags: [guard]
nodes: 5
ingress: {balancer: clb, policy: Local, replicas: 2}
# As with the defaults, the longest settle outlasts the health check.
offramp: {replicas: 2, settings: {settle: {nlb: 14s}}}
steps:
  # no-leader-uncordon has the case in which this node runs the pod that stays.
  - kubectl: cordon node-3
  - expect:
      targets: {node-3: deregistered}
  - depose: true
  - kubectl: uncordon node-3
  # Three leases.
  - wait: 18s
  - drain: node-5
    neverPrints: denied the request
  - kubectl: -n ingress scale deployment/ingress --replicas=1
  - expect:
      ingressPods: 1
      labelled: 0
      event: {reason: PassedUnchecked, message: no replica leads}
      targets: {node-3: registered, node-5: registered}
  - kubectl: -n offramp delete lease offramp
  - expect:
      departures: [{subject: node-3, phase: Cancelled}, {subject: node-5, phase: Released}]
