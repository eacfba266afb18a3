description: An instance refresh replaces a node's root volume. The node leaves before its reboot, and then comes back.
nodes: 3
ingress: {balancer: clb, policy: Local, replicas: 2}
steps:
  - replaceRootVolume: node-1
  - expect:
      departures: [{subject: node-1, cause: LifecycleHook, verdict: Clean}]
    only: offramp
  - expect: {inService: node-1, targets: {node-1: registered}, labelled: 0, tainted: 0}
