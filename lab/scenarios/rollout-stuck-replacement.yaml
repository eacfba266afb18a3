description: The replacement of a lone replica cannot be scheduled, and then one crashes. Each hold ends at its deadline, and says why.
tags: [guard]
nodes: 2
ingress: {balancer: clb, policy: Local, replicas: 1, maxUnavailable: 1}
offramp: {settings: {holds: {rollout: 12s}}}
steps:
  - kubectl: [--namespace=ingress, patch, deployment/ingress, '--patch={"spec": {"template": {"spec": {"nodeSelector": {"disk": "none"}}}}}']
  - expect:
      departures: [{kind: Pod, phase: Waiting}]
      targets: {node-1: healthy}
    for: 4s
  # The strategy lets the only pod go, so nothing can serve after the deadline.
  - stopTraffic: true
  - expect:
      departures: [{kind: Pod, phase: Done, released: DeadlineReached, message: unschedulable}]
    within: 45s
  - kubectl: -n ingress rollout undo deployment/ingress
  - kubectl: -n ingress rollout status deployment/ingress
  # Until two checks have failed, the one healthy target can still be the old pod's node.
  - wait: 12s
  - expect: {ingressPods: 1, healthy: 1}
  - kubectl:
      - --namespace=ingress
      - patch
      - deployment/ingress
      - --type=json
      - '--patch=[{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--crash"}]'
  - expect:
      departures: [{kind: Pod, phase: Done, released: DeadlineReached, message: CrashLoopBackOff}]
    within: 45s
