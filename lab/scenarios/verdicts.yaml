description: A cordon is undone, a completed drain is uncordoned, and a drain is paused and then uncordoned. Each keeps the verdict that it earned.
tags: [ci, guard]
nodes: 4
ingress: {balancer: nlb, policy: Cluster, replicas: 1}
steps:
  - kubectl: cordon node-2
  - expect: {targets: {node-2: deregistered}}
  - kubectl: uncordon node-2
  - drain: node-3
  - kubectl: uncordon node-3
  - expect: {healthy: 4}
  - drain: node-4
    meanwhile:
      - expect: {departures: [{subject: node-4, phase: Draining}]}
      - offramp: pause --for 1m
  - offramp: resume
  - kubectl: uncordon node-4
  - expect:
      departures:
        - {subject: node-2, phase: Cancelled, verdict: Cancelled}
        - {subject: node-3, phase: Cancelled, verdict: Clean}
        - {subject: node-4, phase: Cancelled, verdict: AtRisk, risk: Paused}
  - {offramp: history, prints: AtRisk}
