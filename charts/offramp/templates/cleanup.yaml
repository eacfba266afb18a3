{{- if and .Values.cleanup.enabled (include "offramp.runsHooks" .) }}
{{- $name := include "offramp.fullname" . }}
# It runs before anything is deleted, so if it fails the release is still there to try again.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-cleanup
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "offramp.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata:
      labels:
        {{- merge (include "offramp.hookLabels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
    spec:
      {{- include "offramp.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: cleanup
          {{- include "offramp.container" . | nindent 10 }}
          args: [cleanup, --config=/etc/offramp/settings/settings.yaml, --deployment={{ $name }}]
          volumeMounts:
            - {name: settings, mountPath: /etc/offramp/settings, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: {{ $name }}}
{{- if and .Values.rbac.create (include "offramp.enforcing" .) (not (include "offramp.annotatesServices" .)) }}
{{- $hook := dict "helm.sh/hook" "pre-delete" "helm.sh/hook-weight" "-1" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $metadata := dict "name" (printf "%s-cleanup" $name) "labels" (include "offramp.labels" . | fromYaml) "annotations" $hook | toJson }}
---
# correctBalancers may have been on before, so the Job can have annotations to take back.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{ $metadata }}
rules:
  - {apiGroups: [""], resources: [services], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-cleanup}
subjects:
  - {kind: ServiceAccount, name: {{ include "offramp.serviceAccountName" . | quote }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
{{- end }}
