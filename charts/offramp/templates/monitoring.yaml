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
  {{- $alerts := $monitoring.alerts }}
  {{- $file := .Files.Get "alerts.yaml" | fromYaml }}
  {{- $group := first $file.groups }}
  {{- $names := list }}
  {{- $rules := list }}
  {{- range $rule := $group.rules }}
  {{- $names = append $names $rule.alert }}
  {{- $_ := set $rule "labels" (merge (dict) ($alerts.labels | default dict) $rule.labels) }}
  {{- with $alerts.runbookURL }}
  {{- $_ := set $rule.annotations "runbook_url" (printf "%s#%s" . (lower $rule.alert)) }}
  {{- end }}
  {{- if not (has $rule.alert ($alerts.disabled | default list)) }}
  {{- $rules = append $rules $rule }}
  {{- end }}
  {{- end }}
  {{- range $alerts.disabled }}
  {{- if not (has . $names) }}
  {{- fail (printf "monitoring.alerts.disabled has %q, which is no alert; choose from %s" . (join ", " $names)) }}
  {{- end }}
  {{- end }}
  {{- $_ := set $group "rules" $rules }}
  {{- toYaml $file | nindent 2 }}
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
