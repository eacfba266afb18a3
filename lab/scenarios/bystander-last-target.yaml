description: An unrelated Service has its only pod on the drained node, under Local, and drops requests either way. The node stays in that balancer and leaves the ingress's, which drops nothing.
tags: [ci, guard, drops]
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
always: {lossless: [ingress/ingress]}
steps:
  - apply: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: other, namespace: default}
      spec:
        selector: {matchLabels: {app: other}}
        template:
          metadata: {labels: {app: other}}
          spec:
            nodeSelector: {kubernetes.io/hostname: node-3}
            containers: [{name: proxy, image: "localhost/plain-proxy:lab", ports: [{name: http, containerPort: 80}]}]
      ---
      apiVersion: v1
      kind: Service
      metadata: {name: other, namespace: default, annotations: {service.beta.kubernetes.io/aws-load-balancer-type: nlb}}
      spec: {type: LoadBalancer, externalTrafficPolicy: Local, selector: {app: other}, ports: [{port: 80, targetPort: 80}]}
  - expect: {targets: {node-3: healthy}, ready: {other: 1}}
  - wait: 15s
  - expect: {targets: {node-3: healthy}}
  - drain: node-3
  - expect:
      awsWrites: 1 or more
      labelled: 0
      departures: [{subject: node-3, released: LastTarget, message: default/other, status: '"state":"Drained"'}]
    within: 2s
  - terminate: node-3
  - wait: 4s
  - expect: {departures: [{subject: node-3, phase: Done, verdict: AtRisk}]}
