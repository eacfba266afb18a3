description: A lone pod's hold is heading for an outage. An extension gains the time to add a node, and nothing is dropped.
tags: [ci, guard]
nodes: 2
ingress: {balancer: alb, targets: ip, replicas: 1}
offramp: {settings: {holds: {eviction: 20s}}}
steps:
  - kubectl: 'patch node node-2 --subresource=status --type=merge --patch={"status":{"allocatable":{"pods":"0"}}}'
  - drain: node-1
    meanwhile:
      - expect: {event: {reason: OutageAhead}}
      - {offramp: extend node-1 --for 30m, prints: is held until}
      - expect: {departures: [{kind: Pod, reason: AwaitingCapacity}], ingressPods: 2}
        for: 22s
      - launch: node-3
  - expect: {departures: [{kind: Pod, phase: Done, verdict: Clean}, {verdict: AtRisk, count: 0}], healthy: 1}
