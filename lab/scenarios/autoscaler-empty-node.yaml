description: cluster-autoscaler removes a node with nothing to evict, under Cluster. The lifecycle hook follows 5 s after the taint.
tags: [ci]
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
cloud: {deregistrationDelay: 10s}
steps:
  - autoscaler: node-3
  - expect:
      terminated: node-3
      departures: [{subject: node-3, cause: Autoscaler, phase: Done, released: Drained}]
      event: {reason: HookCompleted}
