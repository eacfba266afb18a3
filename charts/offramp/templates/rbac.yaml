{{- define "offramp.ingressRules" -}}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch{{ if not (include "offramp.readOnly" .) }}, patch{{ end }}]}
{{- if not (include "offramp.off" .) }}
- {apiGroups: [apps], resources: [deployments, replicasets, daemonsets, statefulsets], verbs: [get]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
{{- if dig "doctor" "enabled" true .Values.settings }}
# The doctor.
- {apiGroups: [apps], resources: [deployments, daemonsets, statefulsets], verbs: [list]}
- {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list]}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
{{- if .Values.ingressNamespaces }}
# It reads ingress-nginx's ConfigMap, but only in a namespace that is named.
- {apiGroups: [""], resources: [configmaps], verbs: [get]}
{{- end }}
{{- end }}
{{- end }}
{{- if include "offramp.holdsDeletes" . }}
# A DaemonSet may never ask again for the pod that was held, so offramp deletes it.
- {apiGroups: [""], resources: [pods], verbs: [delete]}
{{- end }}
{{- if include "offramp.webhooks" . }}
# offramp evicts a held pod whose evictor does not ask again, and a DaemonSet's that a drain would leave in use.
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
{{- end }}
{{- end -}}

{{- /* Takes the root, a name, and a namespace that is empty for a ClusterRole. */}}
{{- define "offramp.binding" -}}
{{- $root := index . 0 }}{{ $name := index . 1 }}{{ $namespace := index . 2 -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not $namespace }}Cluster{{ end }}RoleBinding
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "offramp.labels" $root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ if not $namespace }}Cluster{{ end }}Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "offramp.serviceAccountName" $root | quote }}, namespace: {{ $root.Release.Namespace | quote }}}
{{- end -}}

{{- $name := include "offramp.fullname" . }}
{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "offramp.serviceAccountName" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "offramp.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "offramp.labels" . | nindent 4 }}
rules:
  - {apiGroups: [offramp.dev], resources: [departures, balancers, histories], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [offramp.dev], resources: [departures/status, balancers/status], verbs: [update]}
  {{- if include "offramp.witness" . }}
  - {apiGroups: [offramp.dev], resources: [witnesses], verbs: [list, watch, create, patch, delete]}
  {{- end }}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch{{ if not (include "offramp.readOnly" .) }}, patch{{ end }}]}
  # A node leaves the balancers of every Service, so the floor must know them all.
  - {apiGroups: [""], resources: [namespaces, services], verbs: [get, list, watch]}
  {{- if not (include "offramp.readOnly" .) }}
  # Connection draining is turned on by annotation, since the cloud controller would revert any other way.
  # With correctBalancers off, offramp takes the annotation back.
  - {apiGroups: [""], resources: [services], verbs: [patch]}
  {{- end }}
  {{- if include "offramp.enforcesNodes" . }}
  # Karpenter's deadline for a node.
  - {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [get]}
  {{- end }}
  {{- if include "offramp.webhooks" . }}
  # A pod is taken out of its Services only by a label that no NetworkPolicy goes by.
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list]}
  {{- end }}
  # A node is not safe to terminate while it runs a pod that is an ip target.
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [elbv2.k8s.aws, eks.amazonaws.com], resources: [targetgroupbindings], verbs: [list, watch]}
  - {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create, patch]}
  # The cleanup finds and deletes our webhooks.
  - {apiGroups: [admissionregistration.k8s.io], resources: &webhooks [validatingwebhookconfigurations, mutatingwebhookconfigurations], verbs: [list]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: *webhooks
    resourceNames: [{{ $name }}]
    verbs: [delete{{ if include "offramp.issuesCertificate" . }}, get, patch{{ end }}]
  {{- if not .Values.ingressNamespaces }}
  {{- include "offramp.ingressRules" . | nindent 2 }}
  {{- end }}
  {{- if include "offramp.drains" . }}
  # At a scale-in or a notice, offramp drains the node itself. It deletes a pod whose budget still refuses as the node is about to go.
  - {apiGroups: [""], resources: [pods], verbs: [list, delete]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  {{- end }}
  {{- $serving := and (include "offramp.enforcesNodes" .) (dig "serving" "enabled" false .Values.settings) }}
  {{- if and (include "offramp.enforcesNodes" .) (or $serving (include "offramp.longJobs" . | fromYamlArray)) }}
  # Long jobs, and the DaemonSet pods that a node needs to serve.
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  {{- end }}
  {{- if and (dig "apiAuth" true .Values.settings) (not (include "offramp.off" .)) }}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  {{- end }}
  {{- if $serving }}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  {{- end }}
---
{{ include "offramp.binding" (list . $name "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "offramp.metadata" . | nindent 2 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [offramp], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch{{ if not (include "offramp.readOnly" .) }}, delete{{ end }}]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [offramp-report, offramp-pause, offramp-corrections], verbs: [update, delete]}
  {{- if include "offramp.webhooks" . }}
  # The placeholders, and the self-check's dry run.
  - {apiGroups: [""], resources: [pods], verbs: [create, patch]}
  - {apiGroups: [""], resources: [pods/eviction], resourceNames: [offramp-self-check], verbs: [create]}
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: [{{ $name }}-placeholder], verbs: [get]}
  {{- end }}
  {{- if include "offramp.issuesCertificate" . }}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}-ca], verbs: [get, update]}
  {{- end }}
  {{- if .Values.cleanup.enabled }}
  - {apiGroups: [apps], resources: [deployments], resourceNames: [{{ $name }}], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments/scale], resourceNames: [{{ $name }}], verbs: [update]}
  {{- end }}
---
{{ include "offramp.binding" (list . $name .Release.Namespace) }}
---
# Bind this to whoever may use the HTTP API, or run offramp status.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-viewer
  labels:
    {{- include "offramp.labels" . | nindent 4 }}
rules:
  - {apiGroups: [offramp.dev], resources: [departures, balancers, histories], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [offramp-report, offramp-pause], verbs: [get, list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [offramp], verbs: [get]}
{{- range $namespace := .Values.ingressNamespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-ingress
  namespace: {{ $namespace | quote }}
  labels:
    {{- include "offramp.labels" $ | nindent 4 }}
rules:
  {{- include "offramp.ingressRules" $ | nindent 2 }}
---
{{ include "offramp.binding" (list $ (printf "%s-ingress" $name) $namespace) }}
{{- end }}
{{- end }}
