description: The scheduler preempts an ingress pod, behind a Classic balancer with policy Local.
nodes: 3
ingress: {balancer: clb, policy: Local, replicas: 2}
steps:
  - apply: |
      {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 1000}
  # It cannot share a node with the ingress, and has the higher priority.
  - apply: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: urgent, namespace: default}
      spec:
        selector: {matchLabels: {app: urgent}}
        template:
          metadata: {labels: {app: urgent}}
          spec:
            priorityClassName: urgent
            nodeSelector: {kubernetes.io/hostname: node-1}
            affinity:
              podAntiAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  - topologyKey: kubernetes.io/hostname
                    namespaces: [ingress]
                    labelSelector: {matchLabels: {app.kubernetes.io/instance: lab}}
            containers: [{name: urgent, image: "localhost/pause:lab"}]
  - kubectl: rollout status deployment/urgent
  - expect:
      ingressPods: 2
      departures: [{kind: Pod, phase: Done, count: 1}, {released: DeadlineReached, count: 0}]
      labelled: 0
