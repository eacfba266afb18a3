description: A drain of the only ingress pod's node is given up, and the node stays cordoned. The Deployment is then scaled to zero. No pod may be left.
tags: [ci, guard]
nodes: 3
ingress: {balancer: clb, policy: Local, replicas: 1}
# Otherwise the pod would go anyway, for lack of an evictor.
offramp: {settings: {holds: {withdrawAfter: 10m}}}
steps:
  - {drain: node-1, interruptAfter: 5s}
  - {expect: {ready: {ingress: 2}, departures: [{kind: Pod, phase: Released}]}, only: offramp}
  - stopTraffic: true
  - kubectl: -n ingress scale deployment ingress --replicas=0
  - {expect: {ingressPods: 0}, within: 30s}
