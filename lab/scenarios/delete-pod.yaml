description: Delete an ingress pod with kubectl, which no gate holds, behind a Classic balancer with policy Local.
nodes: 3
ingress: {balancer: clb, policy: Local, replicas: 2}
steps:
  - kubectl: -n ingress delete pods --field-selector spec.nodeName=node-1
  - expect:
      ingressPods: 2
      departures: [{kind: Pod, phase: Done, count: 1}, {released: DeadlineReached, count: 0}]
      labelled: 0
