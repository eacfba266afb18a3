description: The node of the only ingress pod is cordoned, and the floor keeps it registered. The pod fails its probe for a while. Once it is Ready again, it must serve.
tags: [ci, guard, drops]
nodes: 2
ingress: {balancer: clb, policy: Local, workload: StatefulSet, replicas: 1}
steps:
  - kubectl: cordon node-1
  - {expect: {departures: [{subject: node-1, reason: FloorReached}]}, only: offramp}
  - kubectl: [-n, ingress, patch, pod, ingress-0, --subresource=status, '--patch={"status":{"conditions":[{"type":"Ready","status":"False"}]}}']
  - expect: {healthy: 0}
  - wait: 5s
  - kubectl: [-n, ingress, patch, pod, ingress-0, --subresource=status, '--patch={"status":{"conditions":[{"type":"Ready","status":"True"}]}}']
  - {expect: {healthy: 1, labelled: 0}, within: 30s, for: 5s}
