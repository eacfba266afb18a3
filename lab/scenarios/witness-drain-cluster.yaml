description: Under Cluster with short connections, a drain returns once the witness counts no connection, long before the deregistration delay has ended.
tags: [ci]
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
# kubectl asks again only every 5 s, so a shorter settle would hide the ratio.
cloud: {deregistrationDelay: 300s, networkLag: 48s}
traffic: {noKeepAlive: true}
offramp: {agent: true, settings: {settle: {nlb: 49s}}}
steps:
  - drain: node-3
  - terminate: node-3
  - expect:
      releaseRatio: 1.2
      departures: [{subject: node-3, phase: Done, released: Drained, verdict: Clean, status: '"decidedBy":"Evidence"'}]
    within: 20s
