description: Two replicas both act. The floor holds when every node is cordoned, and a rollout and a scale-in drop nothing.
tags: [guard]
nodes: 6
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
offramp: {replicas: 2, allLead: true}
steps:
  - kubectl: cordon node-1 node-2 node-3 node-4 node-5 node-6
  - expect:
      registered: 3
      labelled: 3
    for: 5s
  - kubectl: uncordon node-1 node-2 node-3 node-4 node-5 node-6
  - expect:
      healthy: 6
      labelled: 0
  - rollout: ingress
  - scaleIn: node-1
  - expect:
      terminated: node-1
      departures: [{subject: node-1, phase: Done, released: Drained, count: 1}, {released: DeadlineReached, count: 0}]
