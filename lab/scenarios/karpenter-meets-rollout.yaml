description: A StatefulSet of two rolls out just after Karpenter has chosen the other pod's node. That node is deregistered whatever offramp does, so the rollout's pod must stay in use until then.
nodes: 4
ingress: {balancer: clb, policy: Local, workload: StatefulSet, replicas: 2}
steps:
  - karpenter: node-1
    after: 3s
    meanwhile:
      - wait: 1s
      - {rollout: ingress, within: 60s}
  - expect: {terminated: node-1, ingressPods: 2, healthy: 2}
