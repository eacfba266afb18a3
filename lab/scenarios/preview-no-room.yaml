description: Drain the node of a lone pod that no other node has room for. The preview, kubectl and an Event tell of the outage ahead.
tags: [ci, guard, drops, preview]
nodes: 2
ingress: {balancer: alb, targets: ip, replicas: 1}
offramp: {settings: {holds: {eviction: 25s}}}
steps:
  - kubectl: 'patch node node-2 --subresource=status --type=merge --patch={"status":{"allocatable":{"pods":"0"}}}'
  - drain: node-1
    prints: "this pod is evicted anyway, and ingress/ingress goes down. See: offramp status node-1"
    meanwhile:
      - expect:
          event: {reason: OutageAhead, message: is unschedulable}
          departures: [{kind: Pod, reason: AwaitingCapacity, status: '"of":"ingress/ingress"'}]
        within: 15s
  - expect: {departures: [{kind: Pod, released: DeadlineReached, verdict: AtRisk}]}
  - kubectl: uncordon node-1
  - expect: {healthy: 1}
