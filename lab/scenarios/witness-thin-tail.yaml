description: One machine of the balancer has 1% of the traffic, and sends for 17 s after the others have stopped. The silence in between must not end the hold.
nodes: 4
ingress: {balancer: nlb, targets: ip, replicas: 2}
cloud: {deregistrationDelay: 30s, tail: {lag: 19s, share: 0.01}}
traffic: {rate: 200, noKeepAlive: true}
offramp: {agent: true, settings: {settle: {nlb: 20s}}}
steps:
  - rollout: ingress
  - expect:
      ingressPods: 2
      departures: [{kind: Pod, phase: Done, verdict: Clean, status: '"witness":"Seeing"', count: 2}]
