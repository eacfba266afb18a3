description: The Auto Scaling group terminates the node that runs the only ingress pod.
nodes: 2
ingress: {balancer: nlb, policy: Local, replicas: 1}
steps:
  - scaleIn: node-1
  - expect:
      departures: [{subject: node-1, phase: Done, released: Drained}, {released: DeadlineReached, count: 0}]
      terminated: node-1
    within: 90s
