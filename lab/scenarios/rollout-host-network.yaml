description: Restart a DaemonSet on the host's network, behind an NLB that is attached to the Auto Scaling group.
tags: [ci]
nodes: 2
ingress: {balancer: nlb, owner: group, workload: DaemonSet, network: hostNetwork}
steps:
  - rollout: ingress
  - expect:
      ingressPods: 2
      departures: [{kind: Pod, phase: Done, count: 2}, {released: DeadlineReached, count: 0}]
      labelled: 0
