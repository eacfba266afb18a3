# A set-up in which the doctor finds nothing.
apiVersion: v1
kind: Service
metadata:
  name: edge
  namespace: web
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-connection-draining-enabled: "true"
    service.beta.kubernetes.io/aws-load-balancer-connection-draining-timeout: "90"
    service.beta.kubernetes.io/aws-load-balancer-cross-zone-load-balancing-enabled: "true"
    service.beta.kubernetes.io/aws-load-balancer-healthcheck-unhealthy-threshold: "2"
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  selector: {app.kubernetes.io/name: ingress-nginx}
  ports:
    - {name: https, port: 443, targetPort: https, nodePort: 30443}
    - {name: http, port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: edge, namespace: web}
spec:
  replicas: 3
  minReadySeconds: 30
  template:
    metadata:
      labels: {app.kubernetes.io/name: ingress-nginx, app.kubernetes.io/component: controller}
    spec:
      terminationGracePeriodSeconds: 300
      containers:
        - name: controller
          args: [/nginx-ingress-controller, --configmap=$(POD_NAMESPACE)/edge]
          readinessProbe: {periodSeconds: 10, failureThreshold: 3}
          lifecycle:
            preStop:
              exec: {command: [sh, -c, sleep 35 && /wait-shutdown]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: edge, namespace: web}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: edge, namespace: web}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: ingress-nginx}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: autoscaler, namespace: kube-system}
spec:
  template:
    spec:
      containers:
        - name: autoscaler
          image: example.com/autoscaling/cluster-autoscaler:v1
          command: [./cluster-autoscaler, --max-pod-eviction-time=3m]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: handler, namespace: kube-system}
spec:
  template:
    spec:
      containers:
        - name: handler
          image: example.com/aws-node-termination-handler:v1
          env:
            - {name: NODE_TERMINATION_GRACE_PERIOD, value: "400"}
            - {name: QUEUE_URL, value: "https://sqs.eu-west-1.amazonaws.com/111122223333/handler"}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: worker, namespace: jobs}
spec:
  jobTemplate:
    spec:
      template:
        spec:
          containers: [{name: worker}]
