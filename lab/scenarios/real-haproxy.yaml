description: Restart and then drain the real HAProxy, which has no preset, as the ip targets of an NLB.
tags: [real]
nodes: 3
ingress: {proxy: haproxy, balancer: nlb, targets: ip, replicas: 2, podLabels: {offramp.dev/protect: "true"}}
steps:
  - rollout: ingress
  - expect: {ingressPods: 2, healthy: 2}
  - drain: node-1
  - kubectl: uncordon node-1
  - drain: node-2
  - expect: {departures: [{kind: Pod, verdict: Clean, count: 3 or more}, {verdict: AtRisk, count: 0}]}
