# Every webhook fails open after 2 s: with offramp down, nothing is blocked.
# Whoever installs these sets the Service's namespace and adds a caBundle.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: offramp
webhooks:
  # An Eviction has none of its pod's labels, so no selector can narrow this one.
  - name: evictions.offramp.dev
    clientConfig:
      service: {namespace: offramp, name: offramp, port: 9443, path: /gate/eviction}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 2
  - name: deletions.offramp.dev
    clientConfig:
      service: {namespace: offramp, name: offramp, port: 9443, path: /gate/deletion}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods]}
    objectSelector:
      matchLabels:
        app.kubernetes.io/name: ingress-nginx
        app.kubernetes.io/component: controller
    matchConditions:
      - name: from-a-controller
        expression: >-
          request.userInfo.username == 'system:kube-controller-manager' ||
          request.userInfo.username.startsWith('system:serviceaccount:kube-system:')
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 2
  # It never refuses. It puts the placeholder in place before kubectl drain lists the pods.
  - name: cordons.offramp.dev
    clientConfig:
      service: {namespace: offramp, name: offramp, port: 9443, path: /cordon}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
    matchConditions:
      - name: being-cordoned
        expression: >-
          has(object.spec.unschedulable) && object.spec.unschedulable &&
          !(has(oldObject.spec.unschedulable) && oldObject.spec.unschedulable)
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 2
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: offramp
webhooks:
  - name: stop-hook.offramp.dev
    clientConfig:
      service: {namespace: offramp, name: offramp, port: 9443, path: /stop-hook}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    objectSelector:
      matchLabels:
        app.kubernetes.io/name: ingress-nginx
        app.kubernetes.io/component: controller
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 2
