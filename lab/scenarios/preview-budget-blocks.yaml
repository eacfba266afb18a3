description: Drain a node whose pod a PodDisruptionBudget keeps. The preview says that it blocks, and it does, past the hold's ceiling.
tags: [ci, guard, preview]
nodes: 3
ingress: {balancer: nlb, policy: Local, replicas: 2, minAvailable: 2}
offramp: {settings: {holds: {eviction: 20s}}}
steps:
  - {drain: node-1, interruptAfter: 25s, prints: "Waiting for a PodDisruptionBudget"}
  - kubectl: uncordon node-1
  - expect: {healthy: 2, departures: [{verdict: AtRisk, count: 0}]}
