description: Scale in the node that runs offramp's leader. It moves last, and its successor completes the hook.
tags: [real, guard]
nodes: 3
ingress: {balancer: nlb, policy: Local, replicas: 2}
steps:
  - scaleIn: leader
  - expect:
      departures: [{kind: Node, phase: Done, released: Drained}]
      event: {reason: HookCompleted}
      failedOpen: 0
