description: A spot notice comes through the queue. It gives 120 s, and the balancer drains for 300 s.
nodes: 3
ingress: {balancer: nlb, policy: Local, replicas: 2}
cloud: {deregistrationDelay: 300s}
offramp: {queue: true}
steps:
  - spot: node-1
  - expect:
      departures: [{subject: node-1, cause: Spot, status: hardDeadline}]
      labelled: 1
      tainted: 1
      cordoned: 0
    within: 5s
  - expect:
      terminated: node-1
      departures: [{subject: node-1, phase: Done, released: Drained}, {kind: Pod, released: Quiet}]
      queued: 0
    within: 3m
