description: Cordon a node behind a Classic balancer whose Service declares draining off. It stays, since leaving would cut requests.
tags: [guard]
nodes: 3
ingress:
  balancer: clb
  policy: Cluster
  replicas: 2
  connectionDraining: 0s
  annotations: {service.beta.kubernetes.io/aws-load-balancer-connection-draining-enabled: "false"}
steps:
  - kubectl: cordon node-1
  - expect:
      departures: [{subject: node-1, phase: Waiting, reason: DrainingOff}]
      targets: {node-1: healthy}
      labelled: 0
      awsWrites: 0
    for: 10s
