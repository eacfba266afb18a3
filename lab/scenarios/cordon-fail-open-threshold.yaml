description: A target group fails open below two healthy targets. A cordon leaves it two, or it would send to a node with no pod.
tags: [guard]
nodes: 3
ingress: {balancer: nlb, policy: Local, replicas: 2}
cloud:
  targetGroupAttributes:
    target_group_health.dns_failover.minimum_healthy_targets.count: "2"
    target_group_health.unhealthy_state_routing.minimum_healthy_targets.count: "2"
steps:
  - kubectl: cordon node-1
  - expect:
      departures: [{subject: node-1, phase: Waiting, reason: FloorReached}]
      targets: {node-1: healthy}
    for: 5s
