description: After an outage, kube-proxy passes the check of a node whose pod has stopped. The node stays out, even under a leader that saw no outage.
tags: [guard]
nodes: 3
ingress: {balancer: alb, policy: Local, replicas: 3}
cloud: {deregistrationDelay: 30s}
offramp: {replicas: 2}
steps:
  - stall: KubeProxy
  - kubectl: -n ingress annotate pods --field-selector spec.nodeName=node-3 controller.kubernetes.io/pod-deletion-cost=-1
  - kubectl: -n ingress scale deployment/ingress --replicas=2
  - expect:
      ingressPods: 2
      departures: [{kind: Pod, reason: Restoring}]
  - outage: 8s
  - expect:
      departures: [{kind: Pod, status: catchUp}]
  # The first leader ended with its lease, so the next has only just started.
  - crash: leader
  - expect:
      targets: {node-3: gone}
    for: 15s
  - resume: KubeProxy
  - expect:
      targets: {node-3: registered}
      departures: [{kind: Pod, phase: Done}]
    within: 2m
