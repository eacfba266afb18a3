description: Restart twenty Deployments behind twenty Classic balancers, one after another and then all at once.
nodes: 3
# AWS's own draining timeout, since the call budget is offramp's own too, and can put a release off for 10 s.
ingress: {count: 20, balancer: clb, policy: Local, replicas: 1, connectionDraining: 300s}
traffic: {rate: 5}
# offramp's defaults: at the lab's usual pace, twenty balancers would use up its budget of calls.
offramp: {settings: {aws: {pollInterval: 2s, idleInterval: 30s}}}
steps:
  - rollout: ingress-1
  - expect:
      departures: [{kind: Pod, phase: Done, count: 1}]
      writesOnlyTo: ingress-1
  - rollout: ingress-2
  - rollout: ingress-3
  - rollout: ingress-4
  - rollout: ingress-5
  - rollout: ingress-6
  - rollout: ingress-7
  - rollout: ingress-8
  - rollout: ingress-9
  - rollout: ingress-10
  - rollout: ingress-11
  - rollout: ingress-12
  - rollout: ingress-13
  - rollout: ingress-14
  - rollout: ingress-15
  - rollout: ingress-16
  - rollout: ingress-17
  - rollout: ingress-18
  - rollout: ingress-19
  - rollout: ingress-20
  - expect:
      ingressPods: 20
      departures: [{kind: Pod, phase: Done, count: 20}]
  - {rollout: all, within: 5m}
  - expect:
      ingressPods: 20
      departures: [{kind: Pod, phase: Done, count: 40}, {released: DeadlineReached, count: 0}]
      labelled: 0
    within: 2m
