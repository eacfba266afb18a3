description: Karpenter taints a node and thinks again. Then it removes one with an ingress pod, and an empty one.
tags: [ci]
nodes: 4
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
cloud: {deregistrationDelay: 12s}
steps:
  - kubectl: taint node node-3 karpenter.sh/disrupted:NoSchedule
  - expect: {departures: [{subject: node-3, reason: AwaitingDrain}], placeholders: 1, targets: {node-3: healthy}}
    for: 2s
  - kubectl: taint node node-3 karpenter.sh/disrupted-
  - expect: {departures: [{subject: node-3, phase: Cancelled}], placeholders: 0}
  - karpenter: node-4
  - {karpenter: node-1, after: 1s}
  - expect:
      departures: [{kind: Node, cause: NodeDeletion, phase: Done, released: Drained, count: 2}]
