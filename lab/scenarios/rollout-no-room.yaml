description: The only ingress pod is restarted, and its replacement fits only once it has gone. The hold must not wait for that replacement.
tags: [guard, drops, preview]
nodes: 1
ingress: {balancer: nlb, policy: Local, replicas: 1, maxUnavailable: 1}
# So that no write is expected at all.
offramp: {settings: {correctBalancers: false}}
steps:
  - {rollout: ingress, within: 25s}
  - {expect: {departures: [{kind: Pod, released: LastTarget, verdict: AtRisk}], awsWrites: 0}, only: offramp}
  - expect: {ingressPods: 1, healthy: 1}
