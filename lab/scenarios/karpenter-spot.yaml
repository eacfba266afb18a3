description: Karpenter acts on a spot notice that offramp cannot see. The hold ends with the node's last pod, though the balancer drains for 300 s.
nodes: 3
ingress: {balancer: nlb, policy: Local, replicas: 2}
cloud: {deregistrationDelay: 300s}
always: {finishing: [ingress]}
steps:
  - kubectl: label node node-1 karpenter.sh/capacity-type=spot
  - spot: node-1
  - {karpenter: node-1, forced: true, within: 65s}
  - expect:
      departures: [{subject: node-1, phase: Done, released: Drained}]
