description: 15 nodes are scaled in together, in an account with 450 other target groups, while every other call is throttled.
tags: [guard]
nodes: 20
ingress: {balancer: nlb, policy: Cluster, replicas: 2, internal: clb}
cloud: {foreign: 450, deregistrationDelay: 35s}
offramp: {settings: {pacing: {nodesAtOnce: 15}}}
traffic: {rate: 30}
steps:
  - expect:
      healthy: 20
  - aws: throttles
  # The draining outlasts the hook's 30 s, so a missed heartbeat would end an instance early.
  - scaleIn: node-6 node-7 node-8 node-9 node-10 node-11 node-12 node-13 node-14 node-15 node-16 node-17 node-18 node-19 node-20
  - expect:
      departures: [{kind: Node, phase: Done, released: Drained, count: 15}]
      healthy: 5
    within: 4m
