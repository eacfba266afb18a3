description: With no leader, a node is uncordoned, and then the only other pod goes. Another replica has put the node back by then.
# A Classic balancer cuts kept-alive connections when its draining ends, and ignores a registration until then.
tags: [guard, drops]
nodes: 3
ingress: {balancer: clb, policy: Local, replicas: 2}
offramp: {replicas: 2, settings: {settle: {nlb: 14s}}}
steps:
  - kubectl: cordon node-1 node-3
  - expect:
      targets: {node-1: deregistered, node-3: deregistered}
  - depose: true
  - kubectl: uncordon node-1
  # Three leases.
  - wait: 18s
  - kubectl: -n ingress annotate pods --field-selector spec.nodeName=node-2 controller.kubernetes.io/pod-deletion-cost=-1
  - kubectl: -n ingress scale deployment/ingress --replicas=1
  - expect:
      ingressPods: 1
      labelled: 1
      targets: {node-1: healthy, node-3: deregistered}
  - kubectl: -n offramp delete lease offramp
  - expect:
      targets: {node-1: healthy}
      departures: [{subject: node-1, phase: Cancelled}]
    within: 30s
