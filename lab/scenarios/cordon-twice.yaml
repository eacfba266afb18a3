description: Cordon, uncordon and cordon again. Each cordon is one departure, and a repeated one is none.
tags: [guard]
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
steps:
  - kubectl: cordon node-3
  - expect:
      targets: {node-3: deregistered}
  - kubectl: cordon node-3
    prints: already cordoned
  # kubectl sends nothing for that, but other tools write the field again.
  - kubectl: [patch, node, node-3, --patch, '{"metadata": {"annotations": {"example.com/cordoned": "again"}}, "spec": {"unschedulable": true}}']
  - expect:
      departures: [{count: 1}]
    for: 3s
  - kubectl: uncordon node-3
  - expect:
      targets: {node-3: healthy}
      departures: [{subject: node-3, phase: Cancelled}]
  - kubectl: cordon node-3
  - expect:
      targets: {node-3: gone}
      departures:
        - {subject: node-3, phase: Cancelled, count: 1}
        - {subject: node-3, phase: Released, released: Drained, count: 1}
        - {count: 2}
