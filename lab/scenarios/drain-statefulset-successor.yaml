description: A StatefulSet's pod is deleted while cluster-autoscaler waits to ask again for its eviction. The retry goes by name, and must not evict the new pod.
tags: [guard, drops]
nodes: 3
ingress: {balancer: nlb, targets: ip, workload: StatefulSet, replicas: 1, minAvailable: 0}
steps:
  - autoscaler: node-1
    within: 60s
    meanwhile:
      - {expect: {departures: [{kind: Pod, reason: AwaitingCapacity}]}, only: offramp}
      - {kubectl: -n ingress delete pod ingress-0, only: offramp}
      - expect: {ingressPods: 1, healthy: 1}
      - {expect: {departures: [{kind: Pod, count: 1}], healthy: 1}, for: 15s, only: offramp}
  - expect: {terminated: node-1, ingressPods: 1, healthy: 1}
