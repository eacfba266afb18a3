description: A StatefulSet of two rolls out just after Karpenter has chosen the other pod's node. That node is deregistered whatever offramp does, so the rollout's pod must stay in use until the other serves from a new node.
nodes: 4
ingress: {balancer: clb, policy: Local, workload: StatefulSet, replicas: 2}
# As with the defaults, the other pod takes longer than this to go.
offramp: {settings: {holds: {replacementGrace: 2s}}}
steps:
  - karpenter: node-1
    after: 3s
    meanwhile:
      - wait: 1s
      - {rollout: ingress, within: 60s}
  - expect: {terminated: node-1, ingressPods: 2, healthy: 2}
