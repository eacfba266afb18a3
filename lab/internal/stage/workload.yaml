# The shape of each proxy's usual release, with its waits as short as the program allows.
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{.Name}}, namespace: ingress}
---
apiVersion: apps/v1
kind: {{.Workload}}
metadata: {name: {{.Name}}, namespace: ingress}
spec:
  {{- if ne .Workload "DaemonSet"}}
  replicas: {{.Replicas}}
  {{- end}}
  {{- if eq .Workload "StatefulSet"}}
  serviceName: {{.Name}}
  {{- end}}
  {{- if or .MaxSurge .MaxUnavailable}}
  {{if eq .Workload "DaemonSet"}}updateStrategy{{else}}strategy{{end}}:
    rollingUpdate:
      {{with .MaxSurge}}maxSurge: {{.}}{{end}}
      {{with .MaxUnavailable}}maxUnavailable: {{.}}{{end}}
  {{- end}}
  minReadySeconds: {{.Sleep}}
  selector:
    matchLabels: {{json .Selector}}
  template:
    metadata:
      labels: {{json .Labels}}
    spec:
      serviceAccountName: {{.Name}}
      hostNetwork: {{eq .Network "hostNetwork"}}
      {{- if eq .Placement "pinned"}}
      nodeSelector: {kubernetes.io/hostname: node-1}
      {{- else if and (ne .Placement "together") (ne .Workload "DaemonSet")}}
      affinity:
        {{- if eq .Workload "StatefulSet"}}
        # Its pods are not alike, so each must start on the same node in both halves of a comparison.
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 100, preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-1]}]}}
        {{- end}}
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{json .Selector}}
      {{- end}}
      {{- if eq .Placement "zones"}}
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{json .Selector}}
      {{- end}}
      {{- if eq .Proxy "ingress-nginx"}}
      terminationGracePeriodSeconds: 300
      containers:
        - name: controller
          image: localhost/ingress-nginx:lab
          args: [/nginx-ingress-controller, --post-shutdown-grace-period=1]
          ports: [{{template "port" .}}]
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
      {{- else if eq .Proxy "envoy-gateway"}}
      terminationGracePeriodSeconds: 360
      containers:
        - name: envoy
          image: localhost/envoy:lab
          ports: [{{template "port" .}}]
          readinessProbe:
            httpGet: {path: /ready, port: 19003}
            initialDelaySeconds: 1
            periodSeconds: 1
            failureThreshold: 1
          lifecycle:
            preStop:
              httpGet: {path: /shutdown/ready, port: 19002}
        - name: shutdown-manager
          image: localhost/envoy-gateway:lab
          command: [envoy-gateway]
          args: [envoy, shutdown-manager]
          lifecycle:
            preStop:
              exec:
                command: [envoy-gateway, envoy, shutdown, --min-drain-duration={{or .Sleep 3}}s]
      {{- else}}
      terminationGracePeriodSeconds: {{if eq .Proxy "traefik"}}{{add 60 .Sleep}}{{else}}{{add 30 .Sleep}}{{end}}
      containers:
        - name: {{if eq .Proxy "traefik"}}traefik{{else}}proxy{{end}}
          image: localhost/{{if eq .Proxy "plain"}}plain-proxy{{else}}{{.Proxy}}{{end}}:lab
          ports: [{{template "port" .}}]
          readinessProbe:
            httpGet: {path: /ping, port: 8080}
            initialDelaySeconds: 1
            periodSeconds: 1
            failureThreshold: 1
          {{- if eq .OwnPreStop .Name}}
          lifecycle: {preStop: {exec: {command: [/plain-proxy, goodbye]}}}
          {{- else if .Sleep}}
          lifecycle: {preStop: {sleep: {seconds: {{.Sleep}}}}}
          {{- end}}
      {{- end}}
{{- if .Budget}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: {{.Name}}, namespace: ingress}
spec:
  minAvailable: {{.Budget}}
  selector:
    matchLabels: {{json .Selector}}
{{- end}}
{{- define "port"}}{name: http, containerPort: 80{{if eq .Network "hostPort"}}, hostPort: 80{{end}}}{{end}}
