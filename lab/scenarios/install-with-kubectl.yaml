description: Pipe helm template into kubectl apply. No hook runs, and a drain is protected.
tags: [ci, real, guard]
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
offramp: {withKubectl: true}
steps:
  - kubectl: -n offramp get jobs,pods --selector=app.kubernetes.io/component=hook
    prints: No resources found
  - drain: node-3
  - terminate: node-3
  - expect:
      departures: [{subject: node-3, phase: Done, released: Drained}]
