description: One departure shows the witness a lag beyond settle. The balancer's settle rises, so that the next rollout drops nothing with no witness.
nodes: 4
ingress: {balancer: nlb, targets: ip, replicas: 3}
cloud: {deregistrationDelay: 20s, networkLag: 9s}
traffic: {rate: 150}
offramp: {agent: true, settings: {settle: {nlb: 5s}}}
steps:
  - kubectl: -n ingress scale deployment/ingress --replicas=2
  - expect: {ingressPods: 2, departures: [{kind: Pod, phase: Done, status: lagMillis}]}
  - crash: witnesses
    only: offramp
  - rollout: ingress
  - expect:
      ingressPods: 2
      departures: [{kind: Pod, phase: Done, status: '"decidedBy":"Timer","witness":"Missing"', count: 2}]
