{{- define "offramp.agentLabels" -}}
app.kubernetes.io/name: {{ include "offramp.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: agent
{{- end -}}

{{- $notices := include "offramp.agentNotices" . }}
{{- $witness := include "offramp.witness" . }}
{{- if or $notices $witness }}
{{- $name := printf "%s-agent" (include "offramp.fullname" .) }}
{{- $labels := include "offramp.labels" . | fromYaml | toJson }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}, labels: {{ $labels }}}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $name }}, labels: {{ $labels }}}
rules:
  # RBAC cannot say "its own Node", so the policies below do.
  {{- if $notices }}
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  {{- end }}
  {{- if $witness }}
  - {apiGroups: [offramp.dev], resources: [witnesses], verbs: [list, watch]}
  - {apiGroups: [offramp.dev], resources: [witnesses/status], verbs: [patch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ $name }}, labels: {{ $labels }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
---
{{ include "offramp.policy" (list . $name $name) }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  variables:
    {{- include "offramp.changes" . | trim | nindent 4 }}
  validations:
    - message: offramp's agent may change only the Node that it runs on
      reason: Forbidden
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [object.metadata.name]
    - message: offramp's agent may change only the annotation offramp.dev/notices
      reason: Forbidden
      expression: >-
        object.?spec == oldObject.?spec && size(variables.labels) == 0 && variables.sameOwners && variables.sameFinalizers &&
        variables.annotations.all(key, key == 'offramp.dev/notices')
---
{{ include "offramp.policy" (list . (printf "%s-witness" (include "offramp.fullname" .)) $name) }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [offramp.dev], apiVersions: ["*"], operations: [UPDATE], resources: [witnesses/status]}
  validations:
    - message: offramp's agent may report only on the node that it runs on
      reason: Forbidden
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [oldObject.spec.nodeName]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}, labels: {{ $labels }}}
spec:
  revisionHistoryLimit: {{ dig "revisionHistoryLimit" 10 .Values.AsMap }}
  selector:
    matchLabels:
      {{- include "offramp.agentLabels" . | nindent 6 }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels:
        {{- merge (include "offramp.agentLabels" . | fromYaml) (.Values.commonLabels | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      hostNetwork: {{ .Values.agent.hostNetwork }}
      {{- $user := dict "runAsNonRoot" true "runAsUser" 65532 }}
      {{- $capabilities := dict "drop" (list "ALL") }}
      {{- if $witness }}
      {{- /* Kubernetes gives an added capability to no other user than root. */}}
      {{- $user = dict "runAsUser" 0 }}
      {{- $_ := set $capabilities "add" (list "NET_ADMIN") }}
      {{- end }}
      {{- $defaults := merge $user (dict "runAsGroup" 65532 "fsGroup" 65532 "seccompProfile" (dict "type" "RuntimeDefault")) }}
      securityContext: {{ include "offramp.overlaid" (list $defaults .Values.agent.podSecurityContext) }}
      {{- range $field, $value := pick .Values.agent "priorityClassName" "nodeSelector" "tolerations" | merge (pick .Values "imagePullSecrets") }}
      {{- with $value }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate, hybrid]}]
      containers:
        - name: agent
          {{- include "offramp.image" . | nindent 10 }}
          command: [/offramp-agent]
          args: [--keep-trying{{ if $witness }}, --witness{{ end }}{{ if not $notices }}, --notices=false{{ end }}]
          {{- $defaults = dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" $capabilities }}
          securityContext: {{ include "offramp.overlaid" (list $defaults .Values.agent.securityContext) }}
          resources: {{ toJson .Values.agent.resources }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            {{- with .Values.agent.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
{{- end }}
