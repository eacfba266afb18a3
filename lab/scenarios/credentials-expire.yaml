description: offramp's credentials expire at the deregistration, on a balancer that no label would empty. It tries again, and the hold stands.
tags: [guard]
nodes: 3
ingress: {balancer: clb, owner: nobody, network: hostNetwork, replicas: 2}
offramp: {settings: {balancers: [lab-ingress]}}
steps:
  - aws: expires-at-write
  - drain: node-1
  - terminate: node-1
  - expect:
      departures: [{subject: node-1, released: Drained, verdict: Clean}]
