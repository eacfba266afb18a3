description: A seeded random mix of drains, scale-ins, rollouts and crashes of the leader. --chaos and --seed give others.
tags: [ci, guard]
nodes: 6
ingress: {balancer: clb, policy: Local, replicas: 3}
offramp: {replicas: 2}
steps:
  - chaos: 30s
    seed: 1
  - expect:
      departures: [{kind: Node, released: Drained}, {kind: Pod, phase: Done, count: 3 or more}, {released: DeadlineReached, count: 0}]
