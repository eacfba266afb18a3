description: Restart a lone replica, on a data plane that does not forward to terminating pods.
nodes: 2
dataPlane: other
ingress: {balancer: clb, policy: Local, replicas: 1}
# The lag outlasts the data plane's own, so a pod that is let terminate before it is quiet loses requests.
cloud: {classicLag: 4s}
offramp: {settings: {dataPlane: other, settle: {clb: 5s}}}
steps:
  - rollout: ingress
  - expect:
      ingressPods: 1
      departures: [{kind: Pod, phase: Done, count: 1}, {released: DeadlineReached, count: 0}]
      labelled: 0
