description: A HorizontalPodAutoscaler takes three replicas down to one, behind a Classic balancer with policy Local.
nodes: 3
ingress: {balancer: clb, policy: Local, replicas: 3}
steps:
  # With too many replicas it needs no metrics to act.
  - apply: |
      apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      metadata: {name: ingress, namespace: ingress}
      spec:
        scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: ingress}
        maxReplicas: 1
  - expect:
      ingressPods: 1
      departures: [{kind: Pod, phase: Done, count: 2}, {released: DeadlineReached, count: 0}]
      labelled: 0
