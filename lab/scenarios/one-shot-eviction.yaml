description: An evictor asks once a minute and takes a refusal as final, as the Vertical Pod Autoscaler does. It gets its pod in the first round.
nodes: 3
ingress: {balancer: nlb, policy: Local, replicas: 2}
steps:
  - {evict: node-1, every: 1m, within: 40s}
  - expect: {ingressPods: 2, healthy: 2, departures: [{kind: Pod, cause: Eviction, released: Quiet, count: 1}, {phase: Cancelled, count: 0}]}
