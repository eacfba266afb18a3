description: A server-side dry run of a drain changes nothing, and shows the forecast. A real cordon then does.
tags: [ci, guard]
nodes: 3
ingress: {balancer: nlb, policy: Local, replicas: 2}
# So that no write is expected at all.
offramp: {settings: {correctBalancers: false}}
steps:
  - kubectl: drain node-1 --dry-run=server --ignore-daemonsets --timeout=30s
    prints: evicting pod ingress/
    neverPrints: denied the request
  - kubectl: drain node-1 --dry-run=server --ignore-daemonsets --timeout=30s
    prints: "Warning: offramp: node-1: clean, about"
  - expect:
      departures: [{count: 0}]
      placeholders: 0
      labelled: 0
      awsWrites: 0
      targets: {node-1: healthy}
    for: 5s
  - kubectl: cordon node-1
  - expect:
      departures: [{subject: node-1}, {count: 1}]
      targets: {node-1: deregistered}
