description: Give up a drain of the only ingress pod's node, once its replacement has started. The pod is given back.
# The slow check keeps the hold open for the uncordon.
nodes: 2
ingress: {balancer: nlb, policy: Local, replicas: 1, healthCheck: {healthy: 4}}
steps:
  - {drain: node-1, interruptAfter: 7s}
  - kubectl: uncordon node-1
  - expect:
      ingressPods: 1
      healthy: 1
      labelled: 0
      departures: [{subject: node-1, phase: Cancelled}, {released: DeadlineReached, count: 0}]
    within: 90s
