description: Restart a DaemonSet, behind an NLB with policy Local. Each node is without a pod for a while.
tags: [preview]
nodes: 2
ingress: {balancer: nlb, policy: Local, workload: DaemonSet}
steps:
  - rollout: ingress
  - expect:
      ingressPods: 2
      departures: [{kind: Pod, phase: Done, count: 2}, {released: DeadlineReached, count: 0}]
      labelled: 0
