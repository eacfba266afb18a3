description: AWS answers with errors, then not at all, then with empty 200s. None counts as drained, and a hold still ends at its deadline.
tags: [guard]
nodes: 5
ingress: {balancer: nlb, policy: Cluster, replicas: 2, internal: clb}
offramp: {settings: {holds: {eviction: 45s}, aws: {callTimeout: 2s}}}
steps:
  - drain: node-5
    meanwhile:
      - expect:
          departures: [{subject: node-5, phase: Draining}]
      - aws: errors
      - expect: &held
          departures: [{subject: node-5, phase: Draining}]
          placeholders: 1
        for: 7s
      - aws: hangs
      - expect: *held
        for: 7s
      - aws: empty
      - expect: *held
        for: 7s
      - aws: fine
  - terminate: node-5
  - expect:
      departures: [{subject: node-5, phase: Done, released: Drained}]
  - aws: errors
  - drain: node-4
    prints: Waiting for AWS, which cannot be read
  - expect:
      departures: [{subject: node-4, released: DeadlineReached}]
      targets: {node-4: registered}
