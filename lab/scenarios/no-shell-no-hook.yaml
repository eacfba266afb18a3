description: Traefik from a hardened image with no shell and no preStop. A hook that needed a shell would leave it unprotected.
nodes: 2
steps:
  - apply: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: edge, namespace: default}
      spec:
        replicas: 2
        selector: {matchLabels: {app.kubernetes.io/name: traefik}}
        template:
          metadata: {labels: {app.kubernetes.io/name: traefik}}
          spec:
            containers:
              - name: traefik
                image: localhost/plain-proxy:lab
                ports: [{name: http, containerPort: 80}]
                readinessProbe: {httpGet: {path: /ping, port: 8080}, initialDelaySeconds: 1, periodSeconds: 1}
      ---
      apiVersion: v1
      kind: Service
      metadata:
        name: edge
        namespace: default
        annotations:
          service.beta.kubernetes.io/aws-load-balancer-type: nlb
          service.beta.kubernetes.io/aws-load-balancer-healthcheck-interval: "5"
          service.beta.kubernetes.io/aws-load-balancer-healthcheck-healthy-threshold: "2"
          service.beta.kubernetes.io/aws-load-balancer-healthcheck-unhealthy-threshold: "2"
      spec: {type: LoadBalancer, selector: {app.kubernetes.io/name: traefik}, ports: [{port: 80, targetPort: http}]}
  - expect: {ready: {edge: 2}, healthy: 2}
  - wait: 10s
  - kubectl: rollout restart deployment/edge
  - kubectl: rollout status deployment/edge
  - expect: {ended: {edge: 2}, ready: {edge: 2}}
