description: Scale in the last serving node while offramp is about to stop a drained node's DaemonSet pod. That pod stays, and its node is put back first.
# AWS's errors keep the pod from its eviction. A Classic balancer then cuts its kept-alive connections before it can be put back.
tags: [guard, drops]
nodes: 2
ingress: {balancer: clb, policy: Local, workload: DaemonSet, replicas: 2}
steps:
  - aws: expires-at-write
  - drain: node-2
    interruptAfter: 7s
    meanwhile:
      - wait: 1s
      - scaleIn: node-1
      - wait: 1s
      - kubectl: cordon node-1
  - expect: {targets: {node-2: healthy}}
    within: 30s
    only: offramp
  - aws: fine
  - expect: {departures: [{subject: node-1, phase: Done, verdict: Clean}], healthy: 1}
    within: 60s
    only: offramp
