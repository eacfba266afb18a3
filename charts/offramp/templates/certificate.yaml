{{- $name := include "offramp.fullname" . }}
{{- if include "offramp.issuesCertificate" . }}
# offramp fills this with its certificate authority. Shipping it empty spares offramp the right to create Secrets.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "offramp.labels" . | nindent 4 }}
type: Opaque
{{- else if include "offramp.webhooks" . }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "offramp.metadata" . | nindent 2 }}
spec:
  secretName: {{ $name }}-tls
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  issuerRef: {{ .Values.certManager.issuerRef | default (dict "name" $name) | toJson }}
{{- if not .Values.certManager.issuerRef }}
---
# A self-signed serving certificate would change the caBundle at each renewal, before the pods have the new file.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "offramp.metadata" . | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-root}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-root
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "offramp.labels" . | nindent 4 }}
spec:
  secretName: {{ $name }}-root
  isCA: true
  commonName: offramp webhooks
  duration: 87600h0m0s
  privateKey: {rotationPolicy: Never}
  issuerRef: {name: {{ $name }}-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-root
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "offramp.labels" . | nindent 4 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
