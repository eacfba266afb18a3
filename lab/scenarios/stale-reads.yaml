description: offramp's caches are a second behind, and every other health read is 3 s old, through a rollout, a drain and an uncordon.
tags: [guard]
nodes: 5
ingress: {balancer: clb, policy: Local, replicas: 2}
offramp: {watchLag: 1s, settings: {holds: {causeGrace: 5s}}}
steps:
  - aws: stale-reads
  - wait: 4s
  - drain: node-1
  - terminate: node-1
  - rollout: ingress
  - kubectl: cordon node-2
  - expect:
      labelled: 1
  - kubectl: uncordon node-2
  - expect:
      ingressPods: 2
      departures: [{subject: node-1, phase: Done, released: Drained}, {kind: Pod, phase: Done, count: 3}, {subject: node-2, phase: Cancelled}, {released: DeadlineReached, count: 0}]
