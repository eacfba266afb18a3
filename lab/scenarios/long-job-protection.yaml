description: While a job runs, its instance is protected from scale-in, so that the group picks an idle one.
nodes: 2
offramp: {settings: {longJobs: {namespaces: [default], protectInstances: true}}}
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
            nodeName: node-1
            restartPolicy: Never
            terminationGracePeriodSeconds: 30
            containers: [{name: job, image: job, args: [--work=12]}]
  - expect: {ready: {job: 1}, protected: 1}
  - scaleIn: oldest
  - expect: {ended: {job: 1}, protected: 0, running: node-1, departures: [{subject: node-2, phase: Done}]}
