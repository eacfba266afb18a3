description: Restart a proxy that no preset knows and that has no shell. A label opts it in.
tags: [preview]
nodes: 2
ingress:
  proxy: plain
  podLabels: {offramp.dev/protect: "true"}
  balancer: clb
  policy: Local
  replicas: 1
steps:
  - rollout: ingress
  - expect:
      ingressPods: 1
      departures: [{kind: Pod, phase: Done, count: 1}, {released: DeadlineReached, count: 0}]
      labelled: 0
