description: "Restart an application of 10 replicas behind an ALB twice: first its pods with no stop hook, and then those with one."
tags: [preview]
nodes: 2
ingress:
  proxy: plain
  replicas: 10
  placement: together
  balancer: alb
  targets: ip
  owner: binding
  namespaceLabels: {offramp.dev/protect: "true", elbv2.k8s.aws/pod-readiness-gate-inject: enabled}
steps:
  - rollout: ingress
  - expect: {ingressPods: 10, healthy: 10}
  - rollout: ingress
  - expect:
      ingressPods: 10
      departures: [{phase: Done, verdict: Clean, count: 20}]
