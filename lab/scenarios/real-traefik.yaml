description: Restart and then drain the real Traefik, behind a Classic balancer under Local.
tags: [real]
nodes: 3
ingress: {proxy: traefik, balancer: clb, policy: Local, replicas: 2}
steps:
  - rollout: ingress
  - expect: {ingressPods: 2, healthy: 2}
  - drain: node-1
  - kubectl: uncordon node-1
  - drain: node-2
  - expect: {departures: [{kind: Pod, verdict: Clean, count: 3 or more}, {verdict: AtRisk, count: 0}]}
