description: Drain the only node of a security group. It leaves without the label, which would have its rule revoked at once.
nodes: 3
ingress: {balancer: nlb, policy: Local, replicas: 2}
cloud: {securityGroups: {node-1: old}}
steps:
  - drain: node-1
  - expect: {targets: {node-1: gone}, labelled: 0}
    only: offramp
  - terminate: node-1
  - kubectl: cordon node-3
  - expect: {labelled: 1, departures: [{subject: node-1, verdict: Clean}]}
    only: offramp
