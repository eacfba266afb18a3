{{- $monitoring := .Values.monitoring }}
{{- $running := not (include "offramp.off" .) }}
{{- if and $running $monitoring.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "offramp.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "offramp.labels" . | fromYaml) $monitoring.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ include "offramp.name" . | quote }}
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  endpoints:
    - port: api
      interval: {{ $monitoring.serviceMonitor.interval }}
      relabelings:
        - {action: replace, targetLabel: cluster, replacement: {{ .Values.clusterName | replace "$" "$$" | quote }}}
{{- end }}
{{- if and $running $monitoring.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "offramp.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "offramp.labels" . | fromYaml) $monitoring.labels | toYaml | nindent 4 }}
spec:
  {{- .Files.Get "alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "offramp.fullname" $ }}-{{ base $path | trimPrefix "offramp-" | trimSuffix ".json" }}
  namespace: {{ $monitoring.dashboards.namespace | default $.Release.Namespace | quote }}
  labels:
    {{- merge (include "offramp.labels" $ | fromYaml) $monitoring.dashboards.labels | toYaml | nindent 4 }}
data:
  {{ base $path }}: {{ $.Files.Get $path | fromJson | toJson | quote }}
{{- end }}
{{- end }}
