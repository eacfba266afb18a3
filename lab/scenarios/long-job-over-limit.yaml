description: A job would run for an hour, and a second one is in a namespace that is not allowed long jobs. Each is stopped in time, and the hook is completed.
tags: [guard]
nodes: 2
offramp: {settings: {longJobs: {namespaces: [default], limit: 30s}, holds: {lifecycleHook: 15s}}}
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
            terminationGracePeriodSeconds: 7200
            containers: [{name: job, image: job, args: [--work=3600, --stop-after=1]}]
  - apply: |
      apiVersion: batch/v1
      kind: Job
      metadata: {name: other, namespace: ingress}
      spec:
        backoffLimit: 0
        template:
          metadata: {annotations: {offramp.dev/let-finish: "true"}}
          spec:
            nodeName: node-1
            restartPolicy: Never
            terminationGracePeriodSeconds: 30
            containers: [{name: job, image: job, args: [--work=3600]}]
  - expect: {ready: {job: 1, other: 1}}
  - scaleIn: node-1
  - {expect: {ended: {other: 1}}, within: 8s}
  - expect: {departures: [{reason: LettingFinish}], ready: {job: 1}}
    for: 15s
  - expect:
      terminated: node-1
      event: {reason: HookCompleted}
      departures:
        - {phase: Done, released: NoTargets, status: '"longJob":true,"toldToStopAt"'}
        - {status: CutOff, count: 0}
        - {status: OutOfTime, count: 0}
    within: 15s
