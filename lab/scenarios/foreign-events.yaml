description: 200 spot notices and a hook of another cluster, and two broken messages, are ahead of one spot notice of ours.
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
offramp: {queue: true}
steps:
  - send: not JSON
  - foreignEvents: 200
  - send: '{"source": "aws.ec2", "detail-type": "EC2 Spot Instance Interruption Warning", "detail": {}}'
  - {spot: node-3, late: 100s}
  - expect: {labelled: 1}
    within: 4s
  - expect:
      terminated: node-3
      departures: [{subject: node-3, phase: Done, released: Drained}, {count: 1}]
      queued: 0
      metrics:
        offramp_queue_messages_total{result="malformed"}: 2 or more
        offramp_queue_messages_total{result="foreign"}: 201 or more
