description: Restart the ingress Deployment, behind a Classic balancer with policy Local.
tags: [e2e]
nodes: 4
ingress: {balancer: clb, policy: Local, replicas: 2}
steps:
  - kubectl: -n ingress rollout restart deployment/ingress
  - kubectl: -n ingress rollout status deployment/ingress
  - expect:
      ingressPods: 2
      departures: [{kind: Pod, phase: Done, count: 2}]
      labelled: 0
