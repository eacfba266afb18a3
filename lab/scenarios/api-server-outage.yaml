description: Kill the API server in mid-rollout and mid-scale-in, for longer than the lease lasts. Both go on once it is back.
tags: [guard]
nodes: 5
ingress: {balancer: nlb, policy: Local, replicas: 2}
offramp: {replicas: 2, settings: {settle: {nlb: 6s}}}
steps:
  - kubectl: -n ingress rollout restart deployment/ingress
  - expect:
      departures: [{kind: Pod, reason: Settling}]
  - outage: 12s
  - kubectl: -n ingress rollout status deployment/ingress
  - expect:
      ingressPods: 2
      departures: [{kind: Pod, phase: Done, released: Quiet, count: 2}]
    within: 3m
  - scaleIn: node-1
  - expect:
      departures: [{subject: node-1, cause: LifecycleHook}]
  - outage: 8s
  - expect:
      terminated: node-1
      departures: [{subject: node-1, phase: Done}, {released: DeadlineReached, count: 0}]
    within: 2m
