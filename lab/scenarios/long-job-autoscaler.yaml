description: cluster-autoscaler cuts the grace period of a pod that has only let-finish. It gives up, the job finishes, and a later attempt removes the node.
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
offramp: {settings: {longJobs: {namespaces: [default]}}}
always: {finishing: [job]}
steps:
  - apply: |
      apiVersion: batch/v1
      kind: Job
      metadata: {name: job, namespace: default}
      spec:
        backoffLimit: 0
        template:
          metadata: {annotations: {offramp.dev/let-finish: "true"}}
          spec:
            nodeName: node-3
            restartPolicy: Never
            terminationGracePeriodSeconds: 7200
            containers: [{name: job, image: job, args: [--work=60, --finish-first]}]
  - expect: {ready: {job: 1}}
  - {autoscaler: node-3, after: 2s, limit: 5s, givesUp: true}
  - expect: {departures: [{subject: node-3, phase: Cancelled}], labelled: 0, cordoned: 0, running: node-3}
  - expect: {ended: {job: 1}}
  - {autoscaler: node-3, after: 2s, limit: 5s}
  - expect:
      terminated: node-3
      departures: [{subject: node-3, phase: Done, released: Drained}]
