description: A scale-in's hold is extended past the point at which its lifecycle hook would have got no more heartbeats.
tags: [guard]
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
cloud: {deregistrationDelay: 100s}
offramp: {settings: {holds: {lifecycleHook: 15s}}}
steps:
  - scaleIn: node-3
  - expect: {departures: [{subject: node-3, cause: LifecycleHook}]}
  - {offramp: extend node-3 --for 5m, prints: is held until}
  - {expect: {running: node-3}, for: 85s}
  - expect: {terminated: node-3, departures: [{subject: node-3, released: Drained}]}
