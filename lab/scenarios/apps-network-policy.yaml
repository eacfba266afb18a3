description: Restart an application whose pods have no stop hook, and whose Service's only label a NetworkPolicy goes by. They must keep that label.
nodes: 3
ingress: {proxy: plain, replicas: 2, balancer: alb, targets: ip, namespaceLabels: {offramp.dev/protect: "true"}}
steps:
  - apply: |
      apiVersion: networking.k8s.io/v1
      kind: NetworkPolicy
      metadata: {name: from-the-application, namespace: default}
      spec:
        podSelector: {}
        ingress: [{from: [{namespaceSelector: {}, podSelector: {matchLabels: {app.kubernetes.io/instance: lab}}}]}]
  - rollout: ingress
  - expect:
      ingressPods: 2
      departures: [{phase: Done, verdict: Clean, count: 2}, {status: '"isolatedAt"', count: 0}]
