description: With every replica stopped, pods are still created, deleted and evicted. offramp then catches up.
tags: [real, guard]
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
steps:
  - kubectl: cordon node-3
  - expect:
      targets: {node-3: deregistered}
  - kubectl: -n offramp scale deployment/offramp --replicas=0
  - kubectl: -n offramp wait pods --selector=app.kubernetes.io/component=controller --for=delete --timeout=60s
  - kubectl: uncordon node-3
  # Created. Then evicted, with a stop hook that nobody answers. Then deleted, by its ReplicaSet.
  - kubectl: -n ingress scale deployment/ingress --replicas=3
  - kubectl: -n ingress rollout status deployment/ingress
  - drain: node-1
    neverPrints: denied the request
    within: 40s
  - stopTraffic: true
  - kubectl: -n ingress scale deployment/ingress --replicas=1
  - expect:
      ingressPods: 1
      failedOpen: 3 or more
      labelled: 1
  - kubectl: -n offramp scale deployment/offramp --replicas=2
  - expect:
      targets: {node-1: deregistered, node-3: registered}
