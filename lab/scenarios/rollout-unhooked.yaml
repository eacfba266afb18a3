description: Restart a pod that was running before offramp was installed, and so has no stop hook.
tags: [preview]
nodes: 2
ingress: {balancer: clb, policy: Local, replicas: 1, older: true}
steps:
  - rollout: ingress
  - expect:
      ingressPods: 1
      departures: [{kind: Pod, phase: Done, count: 1}, {released: DeadlineReached, count: 0}]
      labelled: 0
      event: {reason: NoStopHook}
