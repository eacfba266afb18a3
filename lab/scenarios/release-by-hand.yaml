description: End a drain's hold by hand. It ends at once, and the standing cordon does not bring it back.
tags: [guard]
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
cloud: {deregistrationDelay: 1h}
steps:
  - drain: node-3
    prints: "See: offramp status node-3"
    within: 40s
    meanwhile:
      - expect:
          departures: [{subject: node-3, cause: Eviction, reason: ConnectionDraining}]
          placeholders: 1
        for: 1s
      - offramp: release node-3
        prints: Released node/node-3
      - expect:
          departures: [{subject: node-3, released: ReleasedByHand}]
        within: 2s
  - drain: node-3
    neverPrints: denied the request
  - expect:
      departures: [{subject: node-3, released: ReleasedByHand}, {count: 1}]
      placeholders: 0
    for: 3s
  - offramp: history node-3
    prints: An operator ended the hold.

  # The plain kubectl form.
  - kubectl: uncordon node-3
  - expect:
      targets: {node-3: healthy}
  - drain: node-3
    prints: denied the request
    within: 40s
    meanwhile:
      - expect:
          departures: [{subject: node-3, cause: Eviction, reason: ConnectionDraining}]
      - kubectl: annotate departures --all --overwrite offramp.dev/release=true
      - expect:
          departures: [{subject: node-3, phase: Released, released: ReleasedByHand}]
        within: 2s
  - expect:
      placeholders: 0
