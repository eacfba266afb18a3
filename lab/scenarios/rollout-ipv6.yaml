description: Restart pods that have two addresses, behind an NLB whose targets are the IPv6 ones.
nodes: 3
ingress: {balancer: nlb, targets: ipv6, replicas: 2}
steps:
  - rollout: ingress
  - expect:
      ingressPods: 2
      departures: [{kind: Pod, phase: Done, count: 2}, {released: DeadlineReached, count: 0}]
      labelled: 0
