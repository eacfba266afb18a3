description: The cloud controller replaces a target group long after its Service has changed. A cordon still takes the node out of the new one.
tags: [guard]
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
steps:
  - stopTraffic: true
  - stall: CloudController
  - kubectl: -n ingress patch service ingress --patch={"spec":{"externalTrafficPolicy":"Local"}}
  # offramp's second look at a changed Service comes after 15 s.
  - wait: 17s
  - resume: CloudController
  - expect: {healthy: 2}
  - kubectl: cordon node-3
  - {expect: {labelled: 1, targets: {node-3: deregistered}}, within: 20s}
