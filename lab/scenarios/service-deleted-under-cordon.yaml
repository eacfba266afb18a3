description: A Service is deleted long after a cordoned node has left its balancer. The uncordon writes nothing to that, which IAM would deny.
tags: [guard]
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
steps:
  - kubectl: cordon node-3
  - expect: {departures: [{subject: node-3, phase: Released}]}
  - stopTraffic: true
  - kubectl: -n ingress delete service ingress
  - kubectl: wait --for=delete balancers --all
    only: offramp
  - kubectl: uncordon node-3
  - expect: {departures: [{subject: node-3, phase: Cancelled}], labelled: 0}
