{{- if and (include "offramp.webhooks" .) (include "offramp.enforcesNodes" .) }}
# It runs no pod. Each placeholder names it as an owner, which keeps Karpenter from launching a node for that pod.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "offramp.fullname" . }}-placeholder
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "offramp.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: &labels {offramp.dev/runs-nowhere: "true"}
  template:
    metadata:
      labels: {{ merge (dict "offramp.dev/runs-nowhere" "true") (.Values.commonLabels | default dict) | toJson }}
    spec:
      nodeSelector: *labels
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 65535, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: placeholder
          image: {{ dig "placeholder" "image" "registry.k8s.io/pause:3.10" .Values.settings | quote }}
          resources: {requests: &size {cpu: 1m, memory: 16Mi}, limits: *size}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end }}
