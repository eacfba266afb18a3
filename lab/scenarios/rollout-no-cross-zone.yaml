description: Restart a pod in each of two zones, behind an NLB that does not cross zones.
# A zone with no healthy target fails open, and so sends requests to its node that has no pod.
nodes: 6
zones: 2
ingress: {balancer: nlb, policy: Local, replicas: 2, placement: zones, maxSurge: 1, maxUnavailable: 1}
cloud: {dnsTTL: 10s}
offramp: {settings: {settle: {dnsTTL: 10s}}}
steps:
  - rollout: ingress
  - expect:
      ingressPods: 2
      departures: [{kind: Pod, phase: Done, count: 2}, {released: DeadlineReached, count: 0}]
      labelled: 0
