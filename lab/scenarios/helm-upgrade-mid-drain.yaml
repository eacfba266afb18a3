description: Upgrade the release while a drain is held. Both pods are replaced, and the hold never lapses.
tags: [ci, real, guard]
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
cloud: {deregistrationDelay: 45s}
steps:
  - helm: test offramp
  - drain: node-3
    meanwhile:
      - expect:
          departures: [{subject: node-3, phase: Draining}]
      - helm: upgrade offramp charts/offramp --reuse-values --set settings.history.maxCount=500 --wait
      - expect:
          departures: [{subject: node-3, phase: Draining}, {count: 1}]
          placeholders: 1
  - terminate: node-3
  - expect:
      departures: [{subject: node-3, phase: Done, released: Drained}]
      failedOpen: 0
