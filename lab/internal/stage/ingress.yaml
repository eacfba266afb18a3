# The shape of an ingress-nginx release, with its waits as short as AWS and the program allow.
apiVersion: v1
kind: ServiceAccount
metadata: {name: ingress, namespace: ingress}
---
apiVersion: v1
kind: Service
metadata:
  name: ingress
  namespace: ingress
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-healthcheck-interval: "5"
    service.beta.kubernetes.io/aws-load-balancer-healthcheck-timeout: "2"
    service.beta.kubernetes.io/aws-load-balancer-healthcheck-healthy-threshold: "2"
    service.beta.kubernetes.io/aws-load-balancer-healthcheck-unhealthy-threshold: "2"
    {{- if eq .Balancer "nlb"}}
    service.beta.kubernetes.io/aws-load-balancer-type: nlb
    {{- else if .DrainingTimeout}}
    service.beta.kubernetes.io/aws-load-balancer-connection-draining-enabled: "true"
    service.beta.kubernetes.io/aws-load-balancer-connection-draining-timeout: "{{.DrainingTimeout.Seconds}}"
    {{- end}}
spec:
  type: LoadBalancer
  externalTrafficPolicy: {{.Policy}}
  selector: {app.kubernetes.io/instance: lab}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ingress, namespace: ingress}
spec:
  replicas: {{.Replicas}}
  minReadySeconds: {{.Sleep}}
  selector:
    matchLabels: {app.kubernetes.io/instance: lab}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ingress-nginx
        app.kubernetes.io/instance: lab
        app.kubernetes.io/component: controller
    spec:
      serviceAccountName: ingress
      terminationGracePeriodSeconds: 300
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/instance: lab}
      containers:
        - name: controller
          image: localhost/ingress-nginx:lab
          args: [/nginx-ingress-controller, --post-shutdown-grace-period=1]
          ports: [{name: http, containerPort: 80}]
          readinessProbe:
            httpGet: {path: /healthz, port: 10254}
            initialDelaySeconds: 1
            periodSeconds: 1
          lifecycle:
            preStop:
              exec:
                {{- if .Sleep}}
                command: [sh, -c, "sleep {{.Sleep}}; /wait-shutdown"]
                {{- else}}
                command: [/wait-shutdown]
                {{- end}}
{{- if gt .Replicas 1}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: ingress, namespace: ingress}
spec:
  minAvailable: 1
  selector:
    matchLabels: {app.kubernetes.io/instance: lab}
{{- end}}
