description: Scale in a node whose DaemonSet pod gets traffic through the other nodes. The pod stops before the instance does.
nodes: 3
ingress: {balancer: nlb, policy: Cluster, workload: DaemonSet}
steps:
  - scaleIn: node-1
  - expect: {departures: [{subject: node-1, phase: Done, verdict: Clean}]}
    within: 60s
  - {expect: {terminated: node-1}, for: 3s}
