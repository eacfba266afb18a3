description: The replacement lands on the same node, so no health check will fail, and none must be waited for.
nodes: 2
ingress:
  balancer: clb
  policy: Local
  replicas: 1
  placement: pinned
  healthCheck: {interval: 30s, unhealthy: 3}
steps:
  # Together these are less than the 60 s in which the check could fail at the soonest.
  - {rollout: ingress, within: 25s}
  - expect:
      ingressPods: 1
      departures: [{kind: Pod, phase: Done, released: SiblingServes, count: 1}]
      targets: {node-1: healthy}
      awsWrites: 0
    within: 25s
