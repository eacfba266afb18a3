description: A policy refuses the placeholder. The eviction of the node's one other pod is held in its place.
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
steps:
  - apply: |
      {apiVersion: v1, kind: Namespace, metadata: {name: offramp}}
  - apply: |
      {apiVersion: v1, kind: LimitRange, metadata: {name: least, namespace: offramp}, spec: {limits: [{type: Container, min: {cpu: 10m}}]}}
  - apply: |
      apiVersion: batch/v1
      kind: Job
      metadata: {name: job, namespace: default}
      spec:
        backoffLimit: 0
        template:
          spec:
            nodeName: node-3
            restartPolicy: Never
            containers: [{name: job, image: job, args: [--work=3600]}]
  - expect: {ready: {job: 1}}
  - drain: node-3
  - terminate: node-3
  - expect:
      event: {reason: PlaceholderRefused}
      departures: [{subject: node-3, phase: Done, released: Drained}]
