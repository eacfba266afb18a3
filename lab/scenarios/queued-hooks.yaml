description: Three hooks come through the queue, as flat JSON, from EventBridge and through SNS. Each is acted on ahead of the next poll.
nodes: 5
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
offramp: {queue: true, settings: {autoScaling: {pollInterval: 15s}}}
steps:
  - scaleIn: node-3
  - {expect: {departures: [{subject: node-3}]}, within: 3s}
  - scaleIn: node-4
  - {expect: {departures: [{subject: node-4}]}, within: 3s}
  - scaleIn: node-5
  - {expect: {departures: [{subject: node-5}]}, within: 3s}
  - expect: {terminated: node-3 node-4 node-5, queued: 0}
