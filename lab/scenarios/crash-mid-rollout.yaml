description: Kill the leader between a rollout's intent and its AWS call, while the ReplicaSet is asking the gate.
tags: [guard]
nodes: 2
# A request that dies with the leader passes the gate, and the stop hook takes over. That
# is enough here, but not behind an NLB that resets the connections of a failing target.
ingress: {balancer: clb, policy: Local, replicas: 1}
offramp: {replicas: 2}
steps:
  # A pod's node gets no label, so only the written intent leads the next leader to the call.
  - stall: DeregisterInstancesFromLoadBalancer
  - kubectl: -n ingress rollout restart deployment/ingress
  - expect:
      departures: [{kind: Pod, phase: Deregistering}]
      stalled: DeregisterInstancesFromLoadBalancer
  - crash: leader
  - expect:
      stalled: DeregisterInstancesFromLoadBalancer
  - resume: DeregisterInstancesFromLoadBalancer
  - kubectl: -n ingress rollout status deployment/ingress
  - expect:
      ingressPods: 1
      departures: [{kind: Pod, phase: Done, released: Quiet, count: 1}]
