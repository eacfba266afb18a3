{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "offramp.metadata" $ | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "offramp.selectorLabels" $ | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: {{ $.Values.ports.api }}}]
      {{- with .apiFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    - ports: [{port: {{ $.Values.ports.webhook }}}]
      {{- with .webhookFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    - ports: [{port: {{ $.Values.ports.stopHook }}}]
      from:
        {{- range include "offramp.protected" $ | fromYaml }}
        {{- $selectors := include "offramp.selectors" . | fromYaml }}
        - podSelector: {{ toJson $selectors.objectSelector }}
          namespaceSelector: {{ $selectors.namespaceSelector | default dict | toJson }}
        {{- end }}
        {{- with .stopHookFrom }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  # The API server, AWS and its credentials have no address that a chart could know.
  egress: [{}]
---
# The same for the cleanup and the test, in a namespace that denies egress.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "offramp.fullname" $ }}-hooks
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "offramp.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "offramp.hookLabels" $ | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress: [{}]
{{- end }}
{{- range $namespace := .stopHookEgressNamespaces }}
{{- /* Only pods that are chosen by their own labels: this must not open a whole namespace. */}}
{{- range $name, $selectors := omit (include "offramp.protected" $ | fromYaml) "opted-in-namespace" "all" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "offramp.fullname" $ }}-stop-hook-{{ $name }}
  namespace: {{ $namespace | quote }}
  labels:
    {{- include "offramp.labels" $ | nindent 4 }}
spec:
  podSelector: {{ toJson $selectors.objectSelector }}
  policyTypes: [Egress]
  egress:
    - ports: [{port: {{ $.Values.ports.stopHook }}}]
      {{- if not $.Values.hostNetwork }}
      to:
        - podSelector:
            matchLabels:
              {{- include "offramp.selectorLabels" $ | nindent 14 }}
          namespaceSelector:
            {{- include "offramp.inNamespaces" (list $.Release.Namespace) | nindent 12 }}
      {{- end }}
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
{{- end }}
{{- end }}
{{- end }}
