description: cluster-autoscaler removes the node of a StatefulSet's only pod, and the Load Balancer Controller deregisters it at the taint. No replacement can start first, so the first eviction must pass.
tags: [guard, drops]
nodes: 3
ingress: {balancer: nlb, owner: balancer-controller, policy: Local, workload: StatefulSet, replicas: 1}
steps:
  - autoscaler: node-1
    meanwhile:
      - {expect: {departures: [{kind: Pod, released: LastTarget, verdict: AtRisk}]}, within: 5s, only: offramp}
  - expect: {terminated: node-1, ingressPods: 1, healthy: 1}
