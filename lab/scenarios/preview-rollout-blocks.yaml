description: Restart pods that keep apart, with no node to spare and none allowed to be unavailable. The preview says that it blocks.
tags: [guard, preview]
nodes: 2
ingress: {balancer: nlb, policy: Cluster, replicas: 2, maxSurge: 1, maxUnavailable: 0}
steps:
  - {rollout: ingress, interruptAfter: 20s}
  - kubectl: -n ingress rollout undo deployment/ingress
  - expect: {ingressPods: 2, departures: [{count: 0}]}
