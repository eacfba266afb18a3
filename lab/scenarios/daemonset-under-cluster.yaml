description: The ingress is a DaemonSet under Cluster. No drain evicts its pod, so the other nodes go on forwarding to it. It must be out of use before the drain returns.
tags: [preview]
nodes: 3
ingress: {balancer: clb, policy: Cluster, workload: DaemonSet}
steps:
  - drain: node-1
  - terminate: node-1
  - wait: 5s
  - expect: {departures: [{subject: node-1, released: Drained, verdict: Clean}]}
