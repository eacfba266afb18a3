description: Uninstall the release while a drain is held. The node is put back, and the drain returns.
tags: [ci, real, guard]
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
cloud: {deregistrationDelay: 5m}
steps:
  - drain: node-3
    meanwhile:
      - expect:
          targets: {node-3: deregistered}
          labelled: 1
          placeholders: 1
      # So only the cleanup can register the node.
      - stall: CloudController
      - helm: uninstall offramp --wait
  - expect:
      targets: {node-3: registered}
      labelled: 0
      placeholders: 0
      departures: [{count: 0}]
    within: 1s
  - kubectl: get validatingwebhookconfigurations,mutatingwebhookconfigurations,clusterroles,nodes --output=name
    neverPrints: offramp
  - resume: CloudController
  # These pods still have the stop hook, and nobody answers it.
  - kubectl: -n ingress delete pods --field-selector=spec.nodeName=node-1
    within: 30s
  - expect:
      targets: {node-3: healthy}
