description: Restart a StatefulSet, whose new pods take the names of the old, behind an NLB with policy Local.
tags: [preview]
nodes: 2
ingress: {balancer: nlb, policy: Local, workload: StatefulSet, replicas: 2}
steps:
  - rollout: ingress
  - expect:
      ingressPods: 2
      departures: [{kind: Pod, phase: Done, count: 2}, {released: DeadlineReached, count: 0}]
      labelled: 0
