description: Restart a lone replica, behind the balancer controller's NLB with instance targets and policy Local.
nodes: 2
ingress: {balancer: nlb, owner: balancer-controller, policy: Local, replicas: 1}
steps:
  - rollout: ingress
  - expect:
      ingressPods: 1
      departures: [{kind: Pod, phase: Done, count: 1}, {released: DeadlineReached, count: 0}]
      labelled: 0
