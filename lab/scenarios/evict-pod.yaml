description: Evict an ingress pod from a node that is not cordoned, behind an NLB with policy Local.
nodes: 3
ingress: {balancer: nlb, policy: Local, replicas: 2}
steps:
  - evict: node-1
  - expect:
      ingressPods: 2
      departures: [{kind: Pod, phase: Done, count: 1}, {released: DeadlineReached, count: 0}]
      labelled: 0
