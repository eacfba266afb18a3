{{- $name := include "offramp.fullname" . }}
{{- $running := not (include "offramp.off" .) }}
{{- $mountsCertificate := and (include "offramp.webhooks" .) .Values.certManager.enabled }}
{{- $logLevel := list }}
{{- if ne (.Values.logLevel | default "info") "info" }}{{ $logLevel = list (printf "--log-level=%s" .Values.logLevel) }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "offramp.metadata" . | nindent 2 }}
spec:
  replicas: {{ if $running }}{{ .Values.replicaCount }}{{ else }}1{{ end }}
  revisionHistoryLimit: {{ dig "revisionHistoryLimit" 10 .Values.AsMap }}
  selector:
    matchLabels:
      {{- include "offramp.selectorLabels" . | nindent 6 }}
  strategy:
    type: RollingUpdate
    {{- if not $running }}
    # The old pods must go first: the new one is Ready only once it has cleaned up after them.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 100%}
    {{- else if .Values.hostNetwork }}
    # A further pod would need a further node for its ports.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  template:
    metadata:
      labels:
        {{- include "offramp.podLabels" (list . "offramp.selectorLabels") | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/settings" (include "offramp.settings" . | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "offramp.pod" . | nindent 6 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- with .Values.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range $key := list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ $key }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "offramp.selectorLabels" $ | nindent 14 }}
        {{- end }}
        {{- end }}
      containers:
        - name: offramp
          {{- include "offramp.container" . | nindent 10 }}
          args: {{- concat (list "run" "--config=/etc/offramp/settings/settings.yaml") $logLevel .Values.extraArgs | toYaml | nindent 12 }}
          ports:
            - {name: api, containerPort: {{ .Values.ports.api }}}
            - {name: stop-hook, containerPort: {{ .Values.ports.stopHook }}}
            - {name: webhook, containerPort: {{ .Values.ports.webhook }}}
          readinessProbe:
            httpGet: {path: /readyz, port: api}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 5
          # The checks at start-up may take half a minute, and nothing is served before them.
          livenessProbe:
            httpGet: {path: /healthz, port: api}
            initialDelaySeconds: 30
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: settings, mountPath: /etc/offramp/settings, readOnly: true}
            {{- if $mountsCertificate }}
            - {name: certificate, mountPath: /etc/offramp/certs, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        - name: settings
          configMap: {name: {{ $name }}}
        {{- if $mountsCertificate }}
        - name: certificate
          secret: {secretName: {{ $name }}-tls}
        {{- end }}
{{- if and $running .Values.podDisruptionBudget.enabled (gt (int .Values.replicaCount) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "offramp.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  # A broken offramp must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "offramp.selectorLabels" . | nindent 6 }}
{{- end }}
