description: Restart pods that only a hand-made TargetGroupBinding leads to, whose CRD arrived after offramp started.
nodes: 3
bindings: late
ingress: {balancer: nlb, owner: binding, targets: ip, replicas: 2}
steps:
  - rollout: ingress
  - expect:
      ingressPods: 2
      departures: [{kind: Pod, phase: Done, count: 2}, {released: DeadlineReached, count: 0}]
      labelled: 0
