description: Drain the node of a DaemonSet's pod behind a Classic balancer under Local. No drain evicts the pod, and it must close its connections before the draining timeout cuts them.
nodes: 3
ingress: {balancer: clb, policy: Local, workload: DaemonSet}
steps:
  - drain: node-1
  - expect: {departures: [{subject: node-1, released: Drained, verdict: Clean}]}
  - kubectl: uncordon node-1
  - expect: {ingressPods: 3, healthy: 3}
  - drain: node-1
  - terminate: node-1
  - wait: 5s
  - expect: {departures: [{verdict: AtRisk, count: 0}], healthy: 2}
