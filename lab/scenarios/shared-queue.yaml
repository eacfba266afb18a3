description: In a queue that is shared, another cluster's messages stay.
tags: [guard]
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
offramp: {queue: true, settings: {queue: {shared: true}}}
steps:
  # With the hook, and the launch of its instance, they are 52.
  - foreignEvents: 50
  - {spot: node-3, late: 100s}
  - expect: {labelled: 1}
    within: 4s
  - expect:
      queued: 52
      metrics: {'offramp_queue_messages_total{result="foreign"}': 52 or more}
    for: 7s
  - expect: {terminated: node-3}
