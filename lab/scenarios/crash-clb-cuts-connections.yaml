description: The leader crashes while a pod waits in its stop hook, and a Classic balancer's draining timeout ends before the next one leads. The verdict must say that connections were cut.
tags: [guard, drops]
nodes: 3
ingress: {balancer: clb, policy: Local, replicas: 2, connectionDraining: 10s}
offramp: {settings: {settle: {clb: 5s}}}
steps:
  - kubectl: -n ingress scale deployment/ingress --replicas=1
  - expect: {departures: [{kind: Pod, phase: Draining}]}
    only: offramp
  - crash: leader
    only: offramp
  - expect: {departures: [{kind: Pod, phase: Done, verdict: AtRisk, risk: DrainingTimedOut}]}
    within: 60s
    only: offramp
