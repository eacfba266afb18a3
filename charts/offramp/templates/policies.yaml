{{- /* RBAC grants whole objects, so these name the fields. The cleanup and the test use the controller's account. */}}
{{- if dig "enabled" true (.Values.admissionPolicies | default dict) }}
{{- $name := include "offramp.fullname" . }}
{{- $account := include "offramp.serviceAccountName" . }}
{{- $ours := "key.matches('^([^/]+[.])?offramp[.]dev/')" }}
{{ include "offramp.policy" (list . (printf "%s-pods" $name) $account) }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
  variables:
    {{- include "offramp.changes" . | trim | nindent 4 }}
    # It is being taken from its ReplicaSet, or given back.
    - {name: replaced, expression: "'offramp.dev/replaced' in variables.annotations"}
    # The pod's note of the labels that were removed to take it out of its Services, before and after.
    - name: isolated
      expression: >-
        [oldObject, object].map(pod, pod.metadata.?annotations[?'offramp.dev/isolated'].orValue('')
        .findAll('"[^"]+":"[^"]*"').filter(pair, !pair.startsWith('"at":')))
    - name: pairs
      expression: >-
        [oldObject, object].map(pod, pod.metadata.?labels.orValue({}).map(key, '"' + key + '":"' + pod.metadata.labels[key] + '"'))
    - {name: placeholder, expression: "'offramp.dev/placeholder' in oldObject.metadata.?labels.orValue({})"}
  validations:
    - message: offramp may not change a pod's spec or finalizers
      reason: Forbidden
      expression: object.spec == oldObject.spec && variables.sameFinalizers
    - message: offramp may change only its own labels on a pod, the template hash of one that it replaces, and those that it notes
      reason: Forbidden
      expression: >-
        variables.labels.all(key, {{ $ours }} ||
        variables.replaced && key in ['pod-template-hash', 'rollouts-pod-template-hash'] ||
        variables.isolated[1].exists(pair, pair.startsWith('"' + key + '"')) && !(key in object.metadata.?labels.orValue({})) ||
        variables.isolated[0].exists(pair, pair.startsWith('"' + key + '"') && pair in variables.pairs[1]))
    - message: offramp may note only labels that the pod has, so that it can put no pod into a Service
      reason: Forbidden
      expression: variables.isolated[1].all(pair, pair in variables.isolated[0] || pair in variables.pairs[0])
    - message: offramp may change only its own annotations on a pod, the deletion cost and safe-to-evict
      reason: Forbidden
      expression: >-
        variables.annotations.all(key, {{ $ours }} ||
        key in ['controller.kubernetes.io/pod-deletion-cost', 'cluster-autoscaler.kubernetes.io/safe-to-evict'])
    - message: offramp may change the owners only of a placeholder, or of a pod that it replaces
      reason: Forbidden
      expression: variables.sameOwners || variables.replaced || variables.placeholder
---
{{- $image := dig "placeholder" "image" "registry.k8s.io/pause:3.10" .Values.settings }}
{{ include "offramp.policy" (list . (printf "%s-placeholder" $name) $account) }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  validations:
    - message: offramp may create no pod but a placeholder
      reason: Forbidden
      expression: >-
        request.namespace == '{{ .Release.Namespace }}' && 'offramp.dev/placeholder' in object.metadata.?labels.orValue({})
    - message: a placeholder may run only settings.placeholder.image, with no command and no sidecar
      reason: Forbidden
      expression: >-
        !has(object.spec.initContainers) && object.spec.containers.all(c, c.image == {{ toJson $image }} &&
        !['command', 'args', 'ports', 'lifecycle', 'startupProbe', 'readinessProbe', 'livenessProbe'].exists(field, field in dyn(c)))
    - message: a placeholder may have no volume, no token and no privilege
      reason: Forbidden
      expression: >-
        !['volumes', 'hostNetwork', 'hostPID', 'hostIPC'].exists(field, field in dyn(object.spec)) &&
        object.spec.containers.all(c, !c.?securityContext.?allowPrivilegeEscalation.orValue(true))
---
{{ include "offramp.policy" (list . (printf "%s-nodes" $name) $account) }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status]}
  variables:
    {{- include "offramp.changes" . | trim | nindent 4 }}
    - name: othersTaints
      expression: >-
        [oldObject, object].map(node, node.spec.?taints.orValue([]).filter(taint,
        taint.key != 'status-taint.cluster-autoscaler.kubernetes.io/offramp' || taint.effect != 'NoSchedule'))
    - name: othersConditions
      expression: "[oldObject, object].map(node, node.status.?conditions.orValue([]).filter(c, c.type != 'offramp.dev/Serving'))"
  validations:
    - message: offramp may change nothing in a Node's spec but its own taint, nor its owners or finalizers
      reason: Forbidden
      expression: >-
        {{ include "offramp.sameBut" (list "oldObject.spec" "object.spec" "taints") }} &&
        variables.othersTaints[0] == variables.othersTaints[1] && variables.sameOwners && variables.sameFinalizers
    - message: offramp may change only its own labels on a Node, and its own exclusion from load balancers
      reason: Forbidden
      expression: >-
        variables.labels.all(key, {{ $ours }} || key == 'node.kubernetes.io/exclude-from-external-load-balancers' &&
        [oldObject, object].all(node, node.metadata.?labels[?key].orValue('offramp') == 'offramp'))
    - message: offramp may change only its own annotations on a Node
      reason: Forbidden
      expression: variables.annotations.all(key, {{ $ours }} || key == 'delay-deletion.cluster-autoscaler.kubernetes.io/offramp')
    # A patch may put the conditions in another order.
    - message: offramp may change nothing in a Node's status but its own condition
      reason: Forbidden
      expression: >-
        {{ include "offramp.sameBut" (list "oldObject.status" "object.status" "conditions") }} &&
        variables.othersConditions[0].all(c, c in variables.othersConditions[1]) &&
        size(variables.othersConditions[0]) == size(variables.othersConditions[1])
---
{{ include "offramp.policy" (list . (printf "%s-services" $name) $account) }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [services]}
  variables:
    {{- include "offramp.changes" . | trim | nindent 4 }}
  validations:
    - message: offramp may change nothing of a Service but its own annotations, and those for connection draining
      reason: Forbidden
      expression: >-
        object.spec == oldObject.spec && size(variables.labels) == 0 && variables.sameOwners && variables.sameFinalizers &&
        variables.annotations.all(key, key.startsWith('offramp.dev/') || key in [
        'service.beta.kubernetes.io/aws-load-balancer-connection-draining-enabled',
        'service.beta.kubernetes.io/aws-load-balancer-connection-draining-timeout'])
---
{{ include "offramp.policy" (list . (printf "%s-webhooks" $name) $account) }}
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
  variables:
    {{- include "offramp.changes" . | trim | nindent 4 }}
    - {name: before, expression: "oldObject.?webhooks.orValue([])"}
    - {name: after, expression: "object.?webhooks.orValue([])"}
  validations:
    - message: offramp may change nothing of a webhook configuration but its caBundle
      reason: Forbidden
      expression: >-
        size(variables.labels + variables.annotations) == 0 && variables.sameOwners && variables.sameFinalizers &&
        variables.before.map(w, w.name) == variables.after.map(w, w.name) &&
        variables.before.all(a, variables.after.all(b, a.name != b.name ||
        {{ include "offramp.sameBut" (list "a" "b" "clientConfig") }} &&
        {{ include "offramp.sameBut" (list "a.clientConfig" "b.clientConfig" "caBundle") }}))
{{- end }}
