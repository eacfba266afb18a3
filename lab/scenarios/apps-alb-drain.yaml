description: Drain the node with all the pods of an application behind an Ingress's ALB, and then one with their successors. Only the namespace is labelled.
tags: [ci, preview]
nodes: 3
ingress:
  proxy: plain
  replicas: 3
  placement: together
  balancer: alb
  targets: ip
  namespaceLabels: {offramp.dev/protect: "true"}
steps:
  - drain: node-1
  - expect:
      ingressPods: 3
      healthy: 3
      departures: [{kind: Pod, cause: Eviction, phase: Done, verdict: Clean, count: 3}]
  - drain: node-2
  - expect:
      ingressPods: 3
      healthy: 3
      departures: [{kind: Pod, phase: Done, verdict: Clean, count: 4 or more}, {verdict: AtRisk, count: 0}]
