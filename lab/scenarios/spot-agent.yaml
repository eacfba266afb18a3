description: The agent sees a spot notice in the instance's metadata. Under Cluster the node passes its health check to the last.
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
cloud: {deregistrationDelay: 300s}
# A kept-alive connection to another node's pod would be cut with the instance, whatever a controller did.
traffic: {noKeepAlive: true}
offramp: {agent: true}
steps:
  - spot: node-1
  - expect:
      departures: [{subject: node-1, cause: Spot}]
      labelled: 1
    within: 5s
  - expect:
      terminated: node-1
      departures: [{subject: node-1, phase: Done, released: Drained}]
    within: 3m
