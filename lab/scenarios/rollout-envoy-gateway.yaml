description: Restart Envoy Gateway's proxy, which has no shell, and whose second container fails its readiness at once.
nodes: 2
ingress: {proxy: envoy-gateway, balancer: clb, policy: Local, replicas: 1}
steps:
  - rollout: ingress
  - expect:
      ingressPods: 1
      departures: [{kind: Pod, phase: Done, count: 1}, {released: DeadlineReached, count: 0}]
      labelled: 0
