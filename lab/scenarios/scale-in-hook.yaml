description: The Auto Scaling group terminates a node that runs an ingress pod, and nobody drains it.
tags: [ci, e2e]
nodes: 3
ingress: {balancer: nlb, policy: Local, replicas: 2}
steps:
  - scaleIn: node-1
  - expect:
      terminated: node-1
      departures: [{subject: node-1, phase: Done, released: Drained}]
      event: {reason: HookCompleted}
