description: AWS denies every write. A rollout falls back on the health check, and a drain on the exclusion label.
tags: [guard]
nodes: 5
ingress: {balancer: clb, policy: Local, replicas: 2}
steps:
  - aws: denies-writes
  - drain: node-1
  - terminate: node-1
  - rollout: ingress
  - expect:
      ingressPods: 2
      departures: [{subject: node-1, phase: Done, released: Drained}, {kind: Pod, phase: Done, count: 3}, {released: DeadlineReached, count: 0}]
      metrics: {'offramp_findings{id="iam-permission-missing",severity="error"}': 1}
