description: Scale down, and up again while the pod is held and its node has left the balancer. Everything is restored.
nodes: 2
ingress: {balancer: alb, policy: Local, replicas: 2}
# The data plane and the long settle keep the pod at the gate for the next step.
offramp: {settings: {dataPlane: other, settle: {alb: 10s}}}
cloud: {deregistrationDelay: 20s}
steps:
  - kubectl: -n ingress scale deployment/ingress --replicas=1
  # Without offramp, the pod has gone by now.
  - wait: 3s
  - expect:
      departures: [{kind: Pod, phase: Draining}]
  - kubectl: -n ingress scale deployment/ingress --replicas=2
  - expect:
      ingressPods: 2
      healthy: 2
      departures: [{kind: Pod, phase: Cancelled, count: 1}, {count: 1}]
    within: 90s
