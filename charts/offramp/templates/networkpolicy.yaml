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
        {{- range include "offramp.ingressSelectors" $ | fromYaml }}
        - podSelector: {{ toJson . }}
          namespaceSelector:
            {{- with $.Values.ingressNamespaces }}
            {{- include "offramp.inNamespaces" . | nindent 12 }}
            {{- else }} {}
            {{- end }}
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
{{- range $name, $selector := include "offramp.ingressSelectors" $ | fromYaml }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "offramp.fullname" $ }}-stop-hook-{{ $name }}
  namespace: {{ $namespace | quote }}
  labels:
    {{- include "offramp.labels" $ | nindent 4 }}
spec:
  podSelector: {{ toJson $selector }}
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
