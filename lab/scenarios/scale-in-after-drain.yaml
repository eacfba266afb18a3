description: Scale in the last serving node, while a drained node's DaemonSet pod could serve. The drained node is put back first.
nodes: 2
ingress: {balancer: nlb, policy: Local, workload: DaemonSet, replicas: 2}
steps:
  - drain: node-2
  - scaleIn: node-1
  - expect: {departures: [{subject: node-1, phase: Done, verdict: Clean}], healthy: 1}
    within: 60s
  - {expect: {terminated: node-1}, for: 3s}
