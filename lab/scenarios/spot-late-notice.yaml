description: A spot notice arrives 80 s late, and the Classic balancer drains for 300 s. A worker whose budget refuses still gets time to stop.
tags: [ci]
nodes: 3
ingress: {balancer: clb, policy: Local, replicas: 2, connectionDraining: 300s}
offramp: {queue: true}
always: {finishing: [worker, ingress]}
steps:
  - apply: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: worker, namespace: default}
      spec:
        selector: {matchLabels: {app: worker}}
        template:
          metadata: {labels: {app: worker}}
          spec:
            nodeSelector: {kubernetes.io/hostname: node-1}
            terminationGracePeriodSeconds: 300
            containers: [{name: worker, image: worker, args: [--stop-after=12]}]
      ---
      apiVersion: policy/v1
      kind: PodDisruptionBudget
      metadata: {name: worker, namespace: default}
      spec: {minAvailable: 1, selector: {matchLabels: {app: worker}}}
  - expect: {ready: {worker: 1}}
  - {spot: node-1, late: 80s}
  - expect:
      terminated: node-1
      ended: {worker: 1}
      departures: [{subject: node-1, cause: Spot, phase: Done}, {released: DeadlineReached, count: 0}, {released: SubjectGone, count: 0}]
