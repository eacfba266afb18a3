description: Restart the ingress Deployment, behind an NLB with policy Cluster. No node need leave.
tags: [ci, preview]
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
steps:
  - rollout: ingress
  - expect:
      ingressPods: 2
      departures: [{kind: Pod, phase: Done, count: 2}, {released: DeadlineReached, count: 0}]
      labelled: 0
      awsWrites: 0
