description: A rollout stops ip targets that nobody has asked offramp to protect. The preview says that requests are at risk, and some are dropped.
tags: [guard, drops, preview]
nodes: 3
ingress: {proxy: plain, replicas: 2, balancer: alb, targets: ip}
steps:
  - rollout: ingress
  - expect: {ingressPods: 2, healthy: 2, departures: [{kind: Pod, count: 0}]}
