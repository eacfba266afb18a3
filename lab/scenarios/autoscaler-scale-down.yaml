description: cluster-autoscaler removes a node that runs an ingress pod, under Cluster. With no lifecycle hook, its own annotation holds it.
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
cloud: {deregistrationDelay: 25s}
group: {noHook: true}
steps:
  - autoscaler: node-1
    after: 3s
    meanwhile:
      - expect: {departures: [{subject: node-1, cause: Autoscaler}], placeholders: 0}
  - expect:
      terminated: node-1
      departures: [{subject: node-1, phase: Done, released: Drained}]
