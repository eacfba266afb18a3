description: The witness dies in mid-drain, after it has seen the traffic. Its last report does not end the hold, and the drain does not wait for another.
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
cloud: {deregistrationDelay: 30s, networkLag: 7s}
offramp: {agent: true, settings: {settle: {nlb: 8s}}}
steps:
  - drain: node-3
    within: 45s
    meanwhile:
      - expect: {departures: [{subject: node-3, status: '"witness":"Seeing"'}]}
        only: offramp
      - crash: witnesses
        only: offramp
  - expect:
      targets: {node-3: gone}
      departures: [{subject: node-3, released: Drained, status: '"decidedBy":"Timer","witness":"Stale"'}]
    within: 1s
    only: offramp
  - terminate: node-3
  - expect: {departures: [{subject: node-3, phase: Done, verdict: Clean}]}
