description: Restart an application behind a Gateway's ALB, and drain one of its nodes. Nothing is labelled, and protect is all.
tags: [ci, preview]
nodes: 4
ingress: {proxy: plain, replicas: 3, balancer: alb, targets: ip, gateway: true}
offramp: {settings: {protect: all}}
steps:
  - rollout: ingress
  - expect:
      ingressPods: 3
      healthy: 3
      departures: [{kind: Pod, phase: Done, verdict: Clean, count: 3}]
      metrics: {'offramp_workloads{gap="",protected="true"}': 1}
  - drain: node-4
  - expect: {ingressPods: 3, healthy: 3, departures: [{verdict: AtRisk, count: 0}]}
