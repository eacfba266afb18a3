description: Set mode to off in mid-departure, wait for the pod to be Ready, and remove the release with no Helm hooks.
tags: [real, guard]
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
cloud: {deregistrationDelay: 5m}
offramp: {ingressNamespaces: [ingress]}
steps:
  - kubectl: cordon node-3
  - expect:
      targets: {node-3: deregistered}
      labelled: 1
      placeholders: 1
  # So only the cleanup can register the node.
  - stall: CloudController
  - helm: upgrade offramp charts/offramp --reuse-values --set mode=off
    prints: safe to remove
  - kubectl: -n offramp rollout status deployment/offramp
  - expect:
      targets: {node-3: registered}
      labelled: 0
      placeholders: 0
      departures: [{count: 0}]
    within: 1s
  - kubectl: get nodes --output=yaml
    neverPrints: offramp.dev
  - helm: uninstall offramp --no-hooks --wait
  - expect:
      targets: {node-3: healthy}
