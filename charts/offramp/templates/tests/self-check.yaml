{{- if and (include "offramp.webhooks" .) (include "offramp.runsHooks" .) }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "offramp.fullname" . }}-test
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "offramp.podLabels" (list . "offramp.hookLabels") | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  {{- include "offramp.pod" . | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: self-check
      {{- include "offramp.container" . | nindent 6 }}
      args: [self-check]
{{- end }}
