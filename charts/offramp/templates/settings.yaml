{{- if and (gt (int .Values.replicaCount) 1) (not (dig "leaderElection" "enabled" true .Values.settings)) }}
{{- fail "More than one replica needs leader election; set replicaCount to 1, or remove settings.leaderElection.enabled." }}
{{- end }}
{{- if lt (values .Values.ports | toStrings | uniq | len) 3 }}
{{- fail "Two of the ports are the same; give ports.api, ports.stopHook and ports.webhook one each." }}
{{- end }}
{{- if and .Values.certManager.issuerRef (not .Values.certManager.enabled) }}
{{- fail "certManager.issuerRef has no effect; set certManager.enabled, or remove it." }}
{{- end }}
{{- if and .Values.networkPolicy.enabled .Values.hostNetwork }}
{{- fail "A NetworkPolicy does not apply to a pod with hostNetwork; turn one of them off." }}
{{- end }}
{{- if not (or .Values.serviceAccount.create .Values.serviceAccount.name) }}
{{- fail "With serviceAccount.create off, name the one to use in serviceAccount.name." }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "offramp.metadata" . | nindent 2 }}
data:
  settings.yaml: |
    {{- include "offramp.settings" . | nindent 4 }}
