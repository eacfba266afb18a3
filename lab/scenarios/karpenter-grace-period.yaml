description: A node expires, and its NodeClaim has a terminationGracePeriod. Karpenter deletes the ingress pod at once, since its grace period would outlast that.
nodes: 3
ingress: {balancer: nlb, policy: Local, replicas: 2}
cloud: {deregistrationDelay: 300s}
always: {finishing: [ingress]}
steps:
  - {karpenter: node-1, forced: true, limit: 40s, within: 65s}
  - expect:
      departures: [{subject: node-1, phase: Done}, {kind: Pod, verdict: Clean, count: 1}]
