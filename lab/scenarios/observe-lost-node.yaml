description: In observe mode, terminate a serving instance with no warning. Its departure is recorded all the same.
tags: [guard, drops]
nodes: 3
ingress: {balancer: clb, policy: Cluster, replicas: 1}
offramp: {mode: observe}
steps:
  - wait: 3s
  - stall: CloudController
  - terminate: node-3
  - expect:
      departures: [{subject: node-3, cause: InstanceGone, phase: Done, reason: Observed, status: may have gone on sending to it}, {count: 1}]
      awsWrites: 0
      objectWrites: 0
