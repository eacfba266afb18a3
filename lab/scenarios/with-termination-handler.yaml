description: aws-node-termination-handler drains a node for a spot notice. It succeeds within its 120 s, though the balancer drains for 300 s.
nodes: 3
# Under Local, the node would be drained as soon as its pod had gone.
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
traffic: {noKeepAlive: true}
cloud: {deregistrationDelay: 300s}
always: {finishing: [ingress]}
steps:
  - spot: node-1
  - handler: node-1
  - expect:
      running: node-1
      departures: [{subject: node-1, released: DeadlineReached, message: No balancer sends}]
  - expect: {terminated: node-1}
    within: 2m
