description: Argo Rollouts switches a Service to new pods, and scales the old ones down while the NLB still sends to them.
nodes: 3
bindings: early
cloud: {networkLag: 12s, deregistrationDelay: 15s}
offramp: {settings: {settle: {nlb: 14s}}}
steps:
  - kubectl: label namespace default offramp.dev/protect=true
  - apply: |
      apiVersion: v1
      kind: Service
      metadata:
        name: edge
        namespace: default
        annotations:
          service.beta.kubernetes.io/aws-load-balancer-type: external
          service.beta.kubernetes.io/aws-load-balancer-nlb-target-type: ip
          service.beta.kubernetes.io/aws-load-balancer-healthcheck-interval: "5"
          service.beta.kubernetes.io/aws-load-balancer-healthcheck-healthy-threshold: "2"
      spec: {type: LoadBalancer, selector: {app: edge}, ports: [{name: http, port: 80, targetPort: http}]}
      ---
      apiVersion: argoproj.io/v1alpha1
      kind: Rollout
      metadata: {name: edge, namespace: default}
      spec:
        replicas: 2
        selector: {matchLabels: {app: edge}}
        strategy: {blueGreen: {activeService: edge, scaleDownDelaySeconds: 2}}
        template:
          metadata: {labels: {app: edge}}
          spec: {containers: [{name: proxy, image: localhost/plain-proxy:lab, ports: [{name: http, containerPort: 80}]}]}
  - argo: edge
  - expect: {ready: {edge: 2}, healthy: 2}
  - wait: 3s
  - kubectl: patch rollout edge --type=merge --patch={"spec":{"template":{"metadata":{"labels":{"version":"2"}}}}}
  - argo: edge
  - expect: {ended: {edge: 2}, healthy: 2}
  - expect: {departures: [{kind: Pod, cause: Rollout, verdict: Clean, count: 2}]}
    within: 15s
