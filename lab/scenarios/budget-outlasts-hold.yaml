description: A PodDisruptionBudget blocks a drain for longer than the hold lasts, and is then relaxed. The pod must still leave its balancer before it stops.
tags: [ci, guard]
nodes: 3
ingress: {balancer: nlb, policy: Local, replicas: 2, minAvailable: 2}
offramp: {settings: {holds: {eviction: 30s}}}
steps:
  - drain: node-1
    meanwhile:
      - expect:
          departures: [{subject: node-1, reason: DisruptionBudget}, {kind: Pod, reason: DisruptionBudget}]
          targets: {node-1: healthy}
        for: 36s
        only: offramp
      - kubectl: [-n, ingress, patch, poddisruptionbudget, ingress, --type=merge, '--patch={"spec": {"minAvailable": 1}}']
  - terminate: node-1
  - expect:
      ingressPods: 2
      departures: [{subject: node-1, phase: Done, released: Drained, verdict: Clean}, {kind: Pod, phase: Done, verdict: Clean, count: 1}]
