description: A node with no pod is cordoned and uncordoned, behind an NLB under Local. The NLB sends it requests until its check fails, and the verdict must say so.
tags: [guard, drops]
nodes: 3
ingress: {balancer: nlb, policy: Local, replicas: 2}
steps:
  - kubectl: cordon node-3
  - expect: {targets: {node-3: gone}}
  - kubectl: uncordon node-3
  - wait: 14s
  - expect: {departures: [{subject: node-3, phase: Cancelled, verdict: AtRisk, risk: ReturnedEmpty}]}
