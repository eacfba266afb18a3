description: Restart the ingress Deployment, behind an Ingress's ALB with ip targets.
tags: [ci, preview]
nodes: 3
zones: 2
ingress: {balancer: alb, targets: ip, replicas: 2}
steps:
  - rollout: ingress
  - expect:
      ingressPods: 2
      departures: [{kind: Pod, phase: Done, count: 2}, {released: DeadlineReached, count: 0}]
      labelled: 0
