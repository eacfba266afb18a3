description: Restart Traefik, which has no preStop and stops listening at SIGTERM.
tags: [preview]
nodes: 2
ingress: {proxy: traefik, balancer: clb, policy: Local, replicas: 1}
steps:
  - rollout: ingress
  - expect:
      ingressPods: 1
      departures: [{kind: Pod, phase: Done, count: 1}, {released: DeadlineReached, count: 0}]
      labelled: 0
