description: Argo Rollouts replaces half of an application, pauses, and replaces the rest. It takes each old pod once a new one is Ready, before AWS uses that.
nodes: 3
bindings: early
cloud: {registrationLag: 10s}
steps:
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
        strategy: {canary: {steps: [{setWeight: 50}, {pause: {duration: 2s}}]}}
        template:
          metadata: {labels: {app: edge, offramp.dev/protect: "true"}}
          spec: {containers: [{name: proxy, image: localhost/plain-proxy:lab, ports: [{name: http, containerPort: 80}]}]}
  - argo: edge
  - expect: {ready: {edge: 2}, healthy: 2}
  - wait: 3s
  - kubectl: patch rollout edge --type=merge --patch={"spec":{"template":{"metadata":{"labels":{"version":"2"}}}}}
  - argo: edge
  - expect: {ended: {edge: 2}, healthy: 2}
  - expect: {departures: [{kind: Pod, cause: Rollout, verdict: Clean, count: 2}]}
    within: 15s
