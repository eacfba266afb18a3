{{/* Each of these is a CEL expression over two maps, which are given as expressions. */}}

{{/* The keys that were added, removed or given another value. */}}
{{- define "offramp.changedKeys" -}}
{{- $old := printf "dyn(%s)" (index . 0) }}{{ $new := printf "dyn(%s)" (index . 1) -}}
{{ $old }}.filter(k, !(k in {{ $new }})) + {{ $new }}.filter(k, !(k in {{ $old }}) || {{ $old }}[k] != {{ $new }}[k])
{{- end -}}

{{/* Whether they are the same, but for the key that is given third. */}}
{{- define "offramp.sameBut" -}}
({{ include "offramp.changedKeys" . }}).all(key, key == '{{ index . 2 }}')
{{- end -}}

{{/* The variables of a policy on updates. */}}
{{- define "offramp.changes" -}}
{{- range $field := list "labels" "annotations" }}
- name: {{ $field }}
  expression: {{ include "offramp.changedKeys" (list (printf "oldObject.metadata.?%s.orValue({})" $field) (printf "object.metadata.?%s.orValue({})" $field)) | quote }}
{{- end }}
- {name: sameOwners, expression: "object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences"}
- {name: sameFinalizers, expression: "object.metadata.?finalizers == oldObject.metadata.?finalizers"}
{{- end -}}

{{/* Takes the root, a name and a ServiceAccount. It ends inside the policy's spec, which the caller completes. */}}
{{- define "offramp.policy" -}}
{{- $root := index . 0 }}{{ $name := index . 1 }}
{{- $labels := include "offramp.labels" $root | fromYaml | toJson -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: {{ $name }}, labels: {{ $labels }}}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: {{ $name }}, labels: {{ $labels }}}
spec:
  failurePolicy: Fail
  matchConditions:
    - name: from-offramp
      expression: request.userInfo.username == 'system:serviceaccount:{{ $root.Release.Namespace }}:{{ index . 2 }}'
{{- end -}}
