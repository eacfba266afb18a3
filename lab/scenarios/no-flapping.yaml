description: The group goes from 6 nodes to 5, beside an autoscaler that adds a node for each cordoned one. Without offramp, a drainer that cordons has the hook.
nodes: 6
group: {drainer: true}
always: {resizes: 1}
steps:
  - apply: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web, namespace: default}
      spec:
        replicas: 10
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            topologySpreadConstraints:
              - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Honor, labelSelector: {matchLabels: {app: web}}}
            containers: [{name: web, image: web, args: [--stop-after=3], readinessProbe: {tcpSocket: {port: 80}, initialDelaySeconds: 2}}]
  - expect: {ready: {web: 10}}
  - replaceCordoned: 5
  - scaleIn: node-1
  - expect:
      terminated: node-1
      departures: [{subject: node-1, phase: Done}, {count: 1}]
    for: 20s
