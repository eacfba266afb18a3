description: Nodes that are no EC2 instances drain at once, while an EC2 node is held.
tags: [guard]
nodes: 3
foreignNodes:
  - {name: unknown}
  - {name: fargate, providerID: "aws:///us-east-1a/0123456789-0123456789abcdef0123456789abcdef/fargate-ip-10-0-1-10.ec2.internal"}
  - {name: hybrid, providerID: "eks-hybrid:///us-east-1/lab/mi-0123456789abcdef0"}
ingress: {balancer: clb, policy: Cluster, replicas: 2}
steps:
  - apply: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: app, namespace: default}
      spec:
        replicas: 3
        selector: {matchLabels: {app: app}}
        template:
          metadata: {labels: {app: app}}
          spec:
            containers: [{name: app, image: "localhost/pause:lab"}]
            affinity:
              nodeAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  nodeSelectorTerms:
                    - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [unknown, fargate, hybrid]}]
              podAntiAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: app}}}
  - kubectl: rollout status deployment/app
  # Both a refused eviction and a placeholder would show offramp's name.
  - {drain: unknown, prints: evicting pod default/app, neverPrints: offramp}
  - {drain: fargate, prints: evicting pod default/app, neverPrints: offramp}
  - {drain: hybrid, prints: evicting pod default/app, neverPrints: offramp}
  - expect:
      labelled: 0
      awsWrites: 0
      healthy: 3
    for: 2s
  - {drain: node-3, prints: denied the request}
  - expect:
      targets: {node-3: gone}
      labelled: 1
