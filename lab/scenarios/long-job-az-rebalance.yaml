description: AZRebalance takes a node with a job that outlasts the hook's timeout, and a worker that needs its whole grace period. One heartbeat stalls.
nodes: 3
offramp: {settings: {holds: {lifecycleHook: 10s}, longJobs: {namespaces: [default], limit: 5m}}}
always: {finishing: [job, worker]}
steps:
  - apply: |
      apiVersion: batch/v1
      kind: Job
      metadata: {name: job, namespace: default}
      spec:
        backoffLimit: 0
        template:
          metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}
          spec:
            nodeName: node-1
            restartPolicy: Never
            terminationGracePeriodSeconds: 7200
            containers: [{name: job, image: job, args: [--work=45]}]
  - apply: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: worker, namespace: default}
      spec:
        selector: {matchLabels: {app: worker}}
        template:
          metadata: {labels: {app: worker}}
          spec:
            affinity:
              nodeAffinity:
                preferredDuringSchedulingIgnoredDuringExecution:
                  - {weight: 100, preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-1]}]}}
            terminationGracePeriodSeconds: 120
            containers: [{name: worker, image: worker, args: [--stop-after=20]}]
  - expect: {ready: {job: 1, worker: 1}}
  - launch: node-4
  - {scaleIn: node-1, because: instances were launched to balance instances in zones}
  - wait: 8s
  - stall: RecordLifecycleActionHeartbeat
  - wait: 6s
  - resume: RecordLifecycleActionHeartbeat
  - expect: {departures: [{subject: node-1, reason: LettingFinish}], cordoned: 0}
  - expect:
      terminated: node-1
      ended: {job: 1, worker: 1}
      departures:
        - {subject: node-1, phase: Done, released: NoTargets, status: to balance instances in zones}
        - {status: '"outcome":"Finished"'}
        - {status: '"graceSeconds":120'}
        - {status: '"outcome":"Stopped"'}
