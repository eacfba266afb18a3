{{- /* Takes the root and a path. There is no caBundle, so that every rendering is the same. */}}
{{- define "offramp.webhook" -}}
{{- $root := index . 0 -}}
clientConfig:
  service: {namespace: {{ $root.Release.Namespace | quote }}, name: {{ include "offramp.fullname" $root }}, port: {{ $root.Values.ports.webhook }}, path: {{ index . 1 }}}
admissionReviewVersions: [v1]
# With offramp down, nothing is blocked.
failurePolicy: Ignore
timeoutSeconds: 2
{{- end -}}

{{- define "offramp.webhookMetadata" -}}
name: {{ include "offramp.fullname" . }}
labels:
  {{- include "offramp.labels" . | nindent 2 }}
{{- if .Values.certManager.enabled }}
annotations:
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ include "offramp.fullname" . }}
{{- end }}
{{- end -}}

{{- define "offramp.inNamespaces" -}}
matchExpressions:
  - {key: kubernetes.io/metadata.name, operator: In, values: {{ uniq . | toJson }}}
{{- end -}}

{{- /* Takes one entry of offramp.protected. The API server drops an empty list, which would then show as a change. */}}
{{- define "offramp.selectors" -}}
{{- range $field, $selector := . }}
{{- $set := dict }}
{{- range $part, $value := $selector }}{{ if $value }}{{ $_ := set $set $part $value }}{{ end }}{{ end }}
{{- with $set }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end -}}

{{- if include "offramp.webhooks" . }}
{{- $longJobs := include "offramp.longJobs" . | fromYamlArray }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "offramp.webhookMetadata" . | nindent 2 }}
webhooks:
  # An Eviction has none of its pod's labels, so only its namespace can narrow this one.
  - name: evictions.offramp.dev
    {{- include "offramp.webhook" (list . "/gate/eviction") | nindent 4 }}
    sideEffects: NoneOnDryRun
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
    {{- if and .Values.ingressNamespaces (not (has "*" $longJobs)) }}
    namespaceSelector:
      {{- include "offramp.inNamespaces" (concat .Values.ingressNamespaces (list .Release.Namespace) $longJobs) | nindent 6 }}
    {{- end }}
  {{- if include "offramp.holdsDeletes" . }}
  {{- range $name, $selectors := include "offramp.protected" . | fromYaml }}
  - name: {{ $name }}.deletions.offramp.dev
    {{- include "offramp.webhook" (list $ "/gate/deletion") | nindent 4 }}
    sideEffects: NoneOnDryRun
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods]}
    {{- include "offramp.selectors" $selectors | trim | nindent 4 }}
    matchConditions:
      - name: from-a-controller
        expression: >-
          request.userInfo.username == 'system:kube-controller-manager' ||
          request.userInfo.username.startsWith('system:serviceaccount:kube-system:')
  {{- end }}
  {{- end }}
  # It never refuses. It puts the placeholder in place before kubectl drain lists the pods.
  - name: cordons.offramp.dev
    {{- include "offramp.webhook" (list . "/cordon") | nindent 4 }}
    sideEffects: NoneOnDryRun
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
    matchConditions:
      - name: being-cordoned
        expression: >-
          has(object.spec.unschedulable) && object.spec.unschedulable &&
          !(has(oldObject.spec.unschedulable) && oldObject.spec.unschedulable)
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "offramp.webhookMetadata" . | nindent 2 }}
webhooks:
  {{- range $name, $selectors := include "offramp.protected" . | fromYaml }}
  - name: {{ $name }}.stop-hook.offramp.dev
    {{- include "offramp.webhook" (list $ "/stop-hook") | nindent 4 }}
    sideEffects: None
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    {{- include "offramp.selectors" $selectors | trim | nindent 4 }}
  {{- end }}
  {{- if $longJobs }}
  - name: let-finish.offramp.dev
    {{- include "offramp.webhook" (list . "/let-finish") | nindent 4 }}
    sideEffects: None
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
    {{- if not (has "*" $longJobs) }}
    namespaceSelector:
      {{- include "offramp.inNamespaces" $longJobs | nindent 6 }}
    {{- end }}
  {{- end }}
{{- end }}
