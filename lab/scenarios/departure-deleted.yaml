description: Delete a Departure half way. Its changes are undone, and the cordon that still stands opens another.
tags: [guard]
nodes: 3
ingress: {balancer: clb, policy: Cluster, replicas: 2}
steps:
  - kubectl: cordon node-3
  - expect:
      departures: [{subject: node-3, phase: Draining}]
      targets: {node-3: deregistered}
  # kubectl returns once the object is gone, so any Departure after this is a successor.
  - kubectl: delete departures --all
  - expect:
      returned: node-3
  - expect:
      departures: [{subject: node-3, phase: Released, released: Drained}, {count: 1}]
      targets: {node-3: gone}
  - kubectl: uncordon node-3
  - expect:
      targets: {node-3: healthy}
