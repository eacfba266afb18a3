apiVersion: v1
kind: Service
metadata:
  {{- include "offramp.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "offramp.selectorLabels" . | nindent 4 }}
  ports:
    - {name: api, port: {{ .Values.ports.api }}, targetPort: api}
    - {name: stop-hook, port: {{ .Values.ports.stopHook }}, targetPort: stop-hook}
    - {name: webhook, port: {{ .Values.ports.webhook }}, targetPort: webhook}
