{{- include "offramp.check" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "offramp.metadata" . | nindent 2 }}
data:
  settings.yaml: |
    {{- include "offramp.settings" . | nindent 4 }}
