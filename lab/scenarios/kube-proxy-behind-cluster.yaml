description: After an outage, kube-proxy is slow to learn that a pod is evicted. The pod is held until it has had time to.
tags: [guard]
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
offramp: {replicas: 2}
steps:
  - stall: KubeProxy
  - outage: 8s
  - evict: node-1
    within: 3m
    meanwhile:
      - expect:
          departures: [{kind: Pod, status: Confirmed}]
      - wait: 12s
      - resume: KubeProxy
  - expect:
      ingressPods: 2
      departures: [{kind: Pod, phase: Done, released: SiblingServes}]
