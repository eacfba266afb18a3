description: Each of offramp's calls to the API server takes 3 s, and a webhook has 2 s. A hold that has begun goes on, and a new one begins.
nodes: 4
# These pods have no stop hook, so only the gate protects them.
ingress: {balancer: alb, policy: Local, replicas: 3, older: true}
offramp: {settings: {settle: {alb: 12s}}}
cloud: {applicationLag: 11s, deregistrationDelay: 15s}
steps:
  - drain: node-1
    within: 3m
    meanwhile:
      - expect: {departures: [{subject: node-1, cause: Eviction}, {kind: Pod}]}
        only: offramp
      - {slowAPI: 3s, only: offramp}
  - expect: {ready: {ingress: 3}, healthy: 3}
    within: 1m
  - kubectl: -n ingress scale deployment/ingress --replicas=2
  - expect: {ingressPods: 2}
    within: 4m
  - {slowAPI: 0s, only: offramp}
  - expect:
      departures: [{kind: Pod, phase: Done, count: 2}, {released: DeadlineReached, count: 0}, {released: SubjectGone, count: 0}]
      failedOpen: 0
      metrics:
        offramp_unchecked_requests_total{reason="Fault",request="eviction"}: 0
        offramp_unchecked_requests_total{reason="Fault",request="deletion"}: 0
    only: offramp
