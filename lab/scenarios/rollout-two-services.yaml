description: Restart a lone replica that is behind both an external NLB and an internal Classic balancer.
nodes: 2
ingress: {balancer: nlb, internal: clb, policy: Local, replicas: 1}
steps:
  - rollout: ingress
  - expect:
      ingressPods: 1
      departures: [{kind: Pod, phase: Done, count: 1}, {released: DeadlineReached, count: 0}]
      labelled: 0
