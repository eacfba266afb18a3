description: A new node is Ready long before its DaemonSet pod is, and before the balancer calls it healthy. Only then does it go into service.
nodes: 2
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
group: {launchHook: true}
offramp: {settings: {serving: {enabled: true, launchHook: offramp-launch}}}
always: {inServiceOnlyIfServing: node-3}
steps:
  - apply: |
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: network, namespace: default}
      spec:
        selector: {matchLabels: {app: network}}
        template:
          metadata: {labels: {app: network}}
          spec:
            containers: [{name: network, image: network, readinessProbe: {tcpSocket: {port: 80}, initialDelaySeconds: 35}}]
  - launch: node-3
  - expect: {inService: node-3}
    for: 1s
