description: A managed node group's desired size is lowered. EKS evicts a job at once, whatever its annotation, and soon lets the instance go.
tags: [ci]
nodes: 2
group: {managed: true}
offramp: {settings: {longJobs: {namespaces: [default]}, autoScaling: {pollInterval: 3s}}}
always: {finishing: [job]}
steps:
  - apply: |
      apiVersion: batch/v1
      kind: Job
      metadata: {name: job, namespace: default}
      spec:
        backoffLimit: 0
        template:
          metadata: {annotations: {karpenter.sh/do-not-disrupt: "true"}}
          spec:
            nodeName: node-1
            restartPolicy: Never
            terminationGracePeriodSeconds: 7200
            containers: [{name: job, image: job, args: [--work=20]}]
  - expect: {ready: {job: 1}}
  - {managed: node-1, limit: 12s}
  - expect:
      terminated: node-1
      ended: {job: 1}
      departures: [{subject: node-1, phase: Done, status: '"outcome":"Finished"'}]
