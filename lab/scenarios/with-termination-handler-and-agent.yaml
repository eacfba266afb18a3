description: aws-node-termination-handler and offramp's agent both see a spot notice, and both drain the node.
tags: [ci]
nodes: 3
ingress: {balancer: nlb, policy: Local, replicas: 2}
cloud: {deregistrationDelay: 20s}
offramp: {agent: true}
always: {finishing: [ingress]}
steps:
  - {spot: node-1, late: 75s}
  - handler: node-1
  - expect:
      running: node-1
      departures: [{subject: node-1, cause: Spot, released: Drained}]
  - expect: {terminated: node-1}
