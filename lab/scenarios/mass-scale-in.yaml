description: The group takes 3 of 9 nodes at once, under 50 replicas with no disruption budget. At least 40 stay Ready.
nodes: 9
always: {ready: {pods: web, least: 40}}
steps:
  - apply: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web, namespace: default}
      spec:
        replicas: 50
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            topologySpreadConstraints:
              - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Honor, labelSelector: {matchLabels: {app: web}}}
            containers: [{name: web, image: web, readinessProbe: {tcpSocket: {port: 80}, initialDelaySeconds: 5}}]
  - expect: {ready: {web: 50}}
  - scaleIn: node-1 node-2 node-3
  - expect: {tainted: 3, cordoned: 0, departures: [{reason: AwaitingTurn, count: 2}]}
    within: 5s
  - expect:
      terminated: node-1 node-2 node-3
      departures: [{phase: Done, released: NoTargets, count: 3}]
    for: 1s
