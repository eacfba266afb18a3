description: A cordoned node still runs an ingress pod that is a healthy ip target. offramp must not call it safe to terminate.
tags: [guard]
nodes: 3
ingress: {balancer: nlb, targets: ip, replicas: 2}
steps:
  - kubectl: cordon node-1
  - {expect: {departures: [{subject: node-1}], healthy: 2}, for: 8s}
  - {offramp: status node-1, prints: is not safe to terminate, only: offramp}
  - drain: node-1
  - {offramp: wait node-1 --timeout 20s, prints: is safe to terminate, only: offramp}
