description: Undo a rollout while the old pod is held, and its node has left the balancer.
nodes: 2
ingress: {balancer: alb, policy: Local, replicas: 1}
# The data plane and the long settle keep the pod at the gate for the next step.
offramp: {settings: {dataPlane: other, settle: {alb: 10s}}}
cloud: {deregistrationDelay: 20s}
steps:
  - kubectl: -n ingress rollout restart deployment/ingress
  # Without offramp, the old pod has gone by now.
  - wait: 4s
  - expect:
      departures: [{kind: Pod, phase: Draining}]
  - kubectl: -n ingress rollout undo deployment/ingress
  - kubectl: -n ingress rollout status deployment/ingress
  - expect:
      ingressPods: 1
      healthy: 1
      departures: [{kind: Pod, phase: Cancelled}, {released: DeadlineReached, count: 0}]
    within: 90s
