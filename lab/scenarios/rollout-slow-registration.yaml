description: Restart a lone replica, behind an NLB that takes 20 s to use a new ip target.
nodes: 2
ingress: {balancer: nlb, targets: ip, replicas: 1}
cloud: {registrationLag: 20s}
steps:
  - rollout: ingress
  - expect:
      ingressPods: 1
      departures: [{kind: Pod, phase: Done, count: 1}, {released: DeadlineReached, count: 0}]
      labelled: 0
