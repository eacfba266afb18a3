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
        {{- include "offramp.podLabels" (list . "offramp.hookLabels") | nindent 8 }}
    spec:
      {{- include "offramp.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: cleanup
          {{- include "offramp.container" . | nindent 10 }}
          args: [cleanup, --config=/etc/offramp/settings/settings.yaml, --deployment={{ $name }}]
          volumeMounts:
            - {name: settings, mountPath: /etc/offramp/settings, readOnly: true}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        - name: settings
          configMap: {name: {{ $name }}}
{{- end }}
