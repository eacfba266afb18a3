description: The data plane bypasses netfilter, so the witness counts no connection. The drain still waits out the deregistration delay.
nodes: 3
dataPlane: other
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
cloud: {deregistrationDelay: 20s}
offramp: {agent: true}
steps:
  - drain: node-3
  - expect:
      targets: {node-3: gone}
      departures: [{subject: node-3, released: Drained, status: '"decidedBy":"Timer","witness":"Blind"'}]
    within: 1s
    only: offramp
  - terminate: node-3
  - expect: {departures: [{subject: node-3, phase: Done, verdict: Clean}]}
