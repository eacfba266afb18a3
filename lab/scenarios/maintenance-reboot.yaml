description: AWS schedules a reboot. The node is drained only shortly before, and is put back once it is Ready again.
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
offramp: {queue: true, settings: {notices: {maintenanceLead: 25s}}}
steps:
  - maintenance: node-1
    after: 32s
    meanwhile:
      - expect: {departures: [{count: 0}], queued: 0}
        for: 3s
      - expect: {departures: [{subject: node-1, cause: Maintenance, released: Drained}]}
  - expect:
      targets: {node-1: healthy}
      departures: [{subject: node-1, phase: Cancelled}]
      tainted: 0
