{{- define "offramp.name" -}}
{{- .Values.nameOverride | default "offramp" | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{/* It leaves room for a suffix. */}}
{{- define "offramp.fullname" -}}
{{- $name := include "offramp.name" . -}}
{{- $full := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{- .Values.fullnameOverride | default $full | replace "." "-" | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "offramp.serviceAccountName" -}}
{{- .Values.serviceAccount.name | default (include "offramp.fullname" .) -}}
{{- end -}}

{{- define "offramp.selectorLabels" -}}
app.kubernetes.io/name: {{ include "offramp.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: controller
{{- end -}}

{{- define "offramp.hookLabels" -}}
app.kubernetes.io/name: {{ include "offramp.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: hook
{{- end -}}

{{- define "offramp.labels" -}}
{{- merge (include "offramp.ownLabels" . | fromYaml) (.Values.commonLabels | default dict) | toYaml -}}
{{- end -}}

{{/* Takes the root, and the name of the template with the labels that select the pod. */}}
{{- define "offramp.podLabels" -}}
{{- $root := index . 0 -}}
{{- merge (include (index . 1) $root | fromYaml) $root.Values.podLabels ($root.Values.commonLabels | default dict) | toYaml -}}
{{- end -}}

{{/* Takes the defaults, and the fields that replace theirs. They are not in values.yaml, where --reuse-values would lose them. */}}
{{- define "offramp.overlaid" -}}
{{- $fields := first . -}}
{{- range $field, $value := last . }}{{ $_ := set $fields $field $value }}{{ end -}}
{{- toJson $fields -}}
{{- end -}}

{{- define "offramp.ownLabels" -}}
app.kubernetes.io/name: {{ include "offramp.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | trunc 63 | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* The metadata of an object in the release's namespace that has the full name. */}}
{{- define "offramp.metadata" -}}
name: {{ include "offramp.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "offramp.labels" . | nindent 2 }}
{{- end -}}

{{- define "offramp.presets" -}}
{{- dig "presets" (list "ingress-nginx" "traefik" "envoy-gateway") .Values.settings | toYaml -}}
{{- end -}}

{{/*
The protected pods, as a map of a webhook's selectors by name. One selector cannot say "or", so each has a webhook of its own.
A pod that two of them select is answered alike by both.
*/}}
{{- define "offramp.protected" -}}
{{- $undeclared := dict "key" "offramp.dev/protect" "operator" "NotIn" "values" (list "true" "false") -}}
{{- $watched := list -}}
{{- with .Values.ingressNamespaces }}{{ $watched = list (dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" (uniq .)) }}{{ end -}}
{{- $labels := dict
  "ingress-nginx" (dict "app.kubernetes.io/name" "ingress-nginx" "app.kubernetes.io/component" "controller")
  "traefik" (dict "app.kubernetes.io/name" "traefik")
  "envoy-gateway" (dict "app.kubernetes.io/name" "envoy" "app.kubernetes.io/component" "proxy") -}}
opted-in:
  objectSelector: {matchLabels: {offramp.dev/protect: "true"}}
  namespaceSelector: {matchExpressions: {{ toJson $watched }}}
opted-in-namespace:
  objectSelector: {matchExpressions: [{{ toJson $undeclared }}]}
  namespaceSelector: {matchLabels: {offramp.dev/protect: "true"}, matchExpressions: {{ toJson $watched }}}
{{- if eq (dig "protect" "labelled" .Values.settings) "all" }}
{{- $spared := dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" (list "kube-system" .Release.Namespace | uniq) }}
all:
  objectSelector: {matchExpressions: [{{ toJson $undeclared }}]}
  namespaceSelector: {matchExpressions: {{ concat $watched (list $undeclared $spared) | toJson }}}
{{- end }}
{{- range include "offramp.presets" . | fromYamlArray }}
{{ . }}:
  objectSelector: {matchLabels: {{ get $labels . | toJson }}, matchExpressions: [{{ toJson $undeclared }}]}
  namespaceSelector: {matchExpressions: {{ toJson $watched }}}
{{- end }}
{{- end -}}

{{/* Each switch is "true" or empty. In a values file, YAML reads a bare off as false. */}}
{{- define "offramp.enforcing" -}}
{{- if or (include "offramp.enforcesNodes" .) (and (eq (toString .Values.mode) "observe") (dig "enforce" "services" list .Values.settings)) }}true{{ end -}}
{{- end -}}

{{- define "offramp.enforcesNodes" -}}
{{- if or (eq (toString .Values.mode) "enforce") (and (eq (toString .Values.mode) "observe") (dig "enforce" "nodes" false .Values.settings)) }}true{{ end -}}
{{- end -}}

{{- define "offramp.readOnly" -}}
{{- if not (or (include "offramp.enforcing" .) (include "offramp.off" .)) }}true{{ end -}}
{{- end -}}

{{- define "offramp.off" -}}
{{- if has (toString .Values.mode) (list "off" "false") }}true{{ end -}}
{{- end -}}

{{- define "offramp.webhooks" -}}
{{- if and (include "offramp.enforcing" .) (dig "webhooks" "enabled" true .Values.settings) }}true{{ end -}}
{{- end -}}

{{- define "offramp.holdsDeletes" -}}
{{- if and (include "offramp.webhooks" .) (dig "webhooks" "holdDeletes" true .Values.settings) }}true{{ end -}}
{{- end -}}

{{- define "offramp.issuesCertificate" -}}
{{- if and (include "offramp.webhooks" .) (not .Values.certManager.enabled) }}true{{ end -}}
{{- end -}}

{{- define "offramp.autoScaling" -}}
{{- if dig "autoScaling" "enabled" true .Values.settings }}true{{ end -}}
{{- end -}}

{{/* The namespaces that are allowed long jobs, as a list. */}}
{{- define "offramp.longJobs" -}}
{{- dig "longJobs" "namespaces" list .Values.settings | toYaml -}}
{{- end -}}

{{/*
The namespace's Pod Security level, if that refuses the agent. A DaemonSet that can start no pod would fail helm --wait.
With no cluster to ask, as under Argo CD, this is always empty, so the rendering never changes.
*/}}
{{- define "offramp.refusesAgent" -}}
{{- if and .Values.agent.enabled .Values.agent.hostNetwork -}}
{{- $level := lookup "v1" "Namespace" "" .Release.Namespace | dig "metadata" "labels" "pod-security.kubernetes.io/enforce" "privileged" -}}
{{- if ne $level "privileged" }}{{ $level }}{{ end -}}
{{- end -}}
{{- end -}}

{{/* The agent's two jobs. */}}
{{- define "offramp.agentNotices" -}}
{{- if and .Values.agent.enabled (include "offramp.enforcesNodes" .) (not (include "offramp.refusesAgent" .)) }}true{{ end -}}
{{- end -}}

{{- define "offramp.witness" -}}
{{- if and .Values.agent.enabled .Values.agent.hostNetwork (dig "witness" true .Values.agent) (not (include "offramp.off" .)) (not (include "offramp.refusesAgent" .)) }}true{{ end -}}
{{- end -}}

{{/*
Whether the hooks go to something that knows what a hook is. kubectl would run them at once.
Helm and Argo CD list the cluster's kinds, and helm template lists only API groups.
*/}}
{{- define "offramp.runsHooks" -}}
{{- if .Capabilities.APIVersions.Has "batch/v1/Job" }}true{{ end -}}
{{- end -}}

{{- define "offramp.hearsNotices" -}}
{{- if or (include "offramp.agentNotices" .) (dig "queue" "url" "" .Values.settings) }}true{{ end -}}
{{- end -}}

{{- define "offramp.drains" -}}
{{- if and (include "offramp.enforcesNodes" .) (or (include "offramp.autoScaling" .) (include "offramp.hearsNotices" .)) }}true{{ end -}}
{{- end -}}

{{- define "offramp.settings" -}}
{{- $name := include "offramp.fullname" . -}}
{{- $webhooks := dict "name" $name "listen" (printf ":%d" (int .Values.ports.webhook)) -}}
{{- if include "offramp.issuesCertificate" . }}{{ $_ := set $webhooks "certSecret" (printf "%s-ca" $name) }}{{ end -}}
{{- $fixed := dict
  "apiVersion" "offramp.dev/v1alpha1" "kind" "Settings"
  "clusterName" (.Values.clusterName | required "offramp needs the cluster's name; pass --set clusterName=NAME")
  "namespace" .Release.Namespace
  "mode" (ternary .Values.mode "off" (empty (include "offramp.off" .)))
  "ingressNamespaces" .Values.ingressNamespaces
  "witness" (not (empty (include "offramp.witness" .)))
  "listen" (printf ":%d" (int .Values.ports.api))
  "stopHook" (dict "listen" (printf ":%d" (int .Values.ports.stopHook)))
  "webhooks" $webhooks -}}
{{- mergeOverwrite (dict "shutdownDelay" "7s") (deepCopy .Values.settings) $fixed | toYaml -}}
{{- end -}}

{{/* What the controller's, the cleanup's and the test's pods share. */}}
{{- define "offramp.pod" -}}
serviceAccountName: {{ include "offramp.serviceAccountName" . | quote }}
automountServiceAccountToken: true
enableServiceLinks: false
{{- /* fsGroup lets that user read a projected token. */}}
{{- $defaults := dict "runAsNonRoot" true "runAsUser" 65532 "runAsGroup" 65532 "fsGroup" 65532 "seccompProfile" (dict "type" "RuntimeDefault") }}
securityContext: {{ include "offramp.overlaid" (list $defaults .Values.podSecurityContext) }}
{{- range $field := list "priorityClassName" "imagePullSecrets" "nodeSelector" "tolerations" }}
{{- with get $.Values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "offramp.image" -}}
{{- $image := .Values.image -}}
{{- $tag := $image.tag | default .Chart.AppVersion | replace "+" "_" -}}
image: {{ ternary (printf "%s:%s" $image.repository $tag) (printf "%s@%s" $image.repository $image.digest) (empty $image.digest) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end -}}

{{- define "offramp.container" -}}
{{ include "offramp.image" . }}
{{- $defaults := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
securityContext: {{ include "offramp.overlaid" (list $defaults .Values.securityContext) }}
resources: {{- toYaml .Values.resources | nindent 2 }}
env:
  - name: POD_NAME
    valueFrom: {fieldRef: {fieldPath: metadata.name}}
  - name: POD_NAMESPACE
    valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
  {{- with .Values.notifications.secretName }}
  # offramp must start even while the Secret is missing.
  - name: OFFRAMP_NOTIFY_URL
    valueFrom: {secretKeyRef: {name: {{ quote . }}, key: {{ quote $.Values.notifications.secretKey }}, optional: true}}
  {{- end }}
  {{- with .Values.extraEnv }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}
