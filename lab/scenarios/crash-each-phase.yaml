description: Kill the leader in each phase of a scale-in, and between an intent and its AWS call.
tags: [ci, guard]
nodes: 3
ingress: {balancer: nlb, policy: Local, replicas: 2}
offramp: {replicas: 2}
# All this takes longer than the hook's 30 s, so the leaders must send heartbeats too.
steps:
  - kubectl: label node node-1 runs=app
  # Its budget keeps this pod on node-1, and the departure in Evicting, until the budget is deleted.
  - apply: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: app, namespace: default}
      spec:
        selector: {matchLabels: {app: app}}
        template:
          metadata: {labels: {app: app}}
          spec:
            nodeSelector: {runs: app}
            containers: [{name: app, image: "localhost/pause:lab"}]
      ---
      apiVersion: policy/v1
      kind: PodDisruptionBudget
      metadata: {name: app, namespace: default}
      spec:
        minAvailable: 1
        selector: {matchLabels: {app: app}}
  - kubectl: rollout status deployment/app
  # A departure keeps its turn until its pods are Ready elsewhere.
  - kubectl: label node node-3 runs=app

  # Waiting: a claim needs a health read from no earlier than the second in which the departure began.
  - stall: DescribeTargetHealth
  - wait: 1s
  - scaleIn: node-1
  - expect:
      departures: [{subject: node-1, phase: Waiting}]
  - crash: leader
  - expect:
      departures: [{subject: node-1, phase: Waiting}]
      targets: {node-1: healthy}
    for: 1s

  # Deregistering: the intent is written, and neither offramp's call nor the cloud controller has acted.
  - stall: CloudController
  - stall: DeregisterTargets
  - resume: DescribeTargetHealth
  - expect:
      departures: [{subject: node-1, phase: Deregistering}]
      stalled: DeregisterTargets
  - crash: leader
  - expect:
      departures: [{subject: node-1, phase: Deregistering}]
      stalled: DeregisterTargets
      targets: {node-1: healthy}
  - resume: DeregisterTargets

  # Draining: without a health read, nothing can be called drained.
  - expect:
      departures: [{subject: node-1, phase: Draining}]
      targets: {node-1: deregistered}
  - stall: DescribeTargetHealth
  - resume: CloudController
  - crash: leader
  - expect:
      departures: [{subject: node-1, phase: Draining}]
    for: 1s
  - resume: DescribeTargetHealth

  # Evicting, once the ingress pod's eviction is through. Kubernetes charges a budget
  # for two minutes with one whose sender dies half way.
  - expect:
      departures: [{subject: node-1, phase: Evicting}, {kind: Pod, phase: Done}]
  - crash: leader
  - expect:
      departures: [{subject: node-1, phase: Evicting}]
    for: 1s

  # Released, with the hook not yet completed.
  - stall: CompleteLifecycleAction
  - kubectl: delete poddisruptionbudget app
  - expect:
      departures: [{subject: node-1, phase: Released}]
      stalled: CompleteLifecycleAction
  - crash: leader
  - resume: CompleteLifecycleAction
  - expect:
      terminated: node-1
      departures: [{subject: node-1, phase: Done, released: Drained}, {kind: Node, count: 1}]
      event: {reason: HookCompleted}
      healthy: 2
