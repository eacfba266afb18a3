description: Roll back to the first release while the new one holds a drain and a rollout.
tags: [real, guard]
nodes: 4
# Behind an NLB under Local, that release drops requests in a rollout by itself: it registers an empty node again.
ingress: {balancer: clb, policy: Local, replicas: 2, connectionDraining: 60s}
offramp: {from: 44cb156, settings: {settle: {clb: 40s}}}
steps:
  - helm: upgrade offramp charts/offramp --reuse-values --set image.tag=lab --wait
  - rollout: ingress
    meanwhile:
      - expect: {departures: [{kind: Pod, cause: Rollout, reason: Settling}]}
      - drain: node-1
        meanwhile:
          - expect: {departures: [{subject: node-1, cause: Eviction}]}
          - helm: rollback offramp 1 --wait
          - expect: {departures: [{kind: Pod, phase: Done, count: 0}]}
  - terminate: node-1
  - expect:
      departures: [{kind: Pod, phase: Done, count: 2 or more}, {subject: node-1, phase: Done}, {released: DeadlineReached, count: 0}]
      failedOpen: 0
