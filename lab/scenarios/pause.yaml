description: Pause offramp in mid-rollout. The rollout goes on at full speed, and after the resume a drain is held again.
tags: [guard]
nodes: 4
ingress: {balancer: nlb, policy: Local, replicas: 2}
# Held, the rollout of two pods would take over a minute.
offramp: {settings: {settle: {nlb: 35s}}}
steps:
  - rollout: ingress
    within: 34s
    meanwhile:
      - expect:
          departures: [{kind: Pod, reason: Settling}]
        for: 2s
      # A pause gives the traffic up, by design.
      - stopTraffic: true
      - offramp: pause --for 1h
        prints: offramp is paused until
      - expect:
          departures: [{kind: Pod, released: Paused}]
        within: 2s
  - expect:
      ingressPods: 2
      registered: 4
      metrics: {offramp_paused: 1}
  - offramp: status
    prints: so nothing is held
  - drain: node-4
    neverPrints: denied the request
  - expect:
      targets: {node-4: registered}
    for: 2s
  - kubectl: uncordon node-4
  - offramp: resume
  - expect:
      departures: [{phase: Released, count: 0}]
      metrics: {offramp_paused: 0}
  - drain: node-4
    interruptAfter: 8s
    prints: denied the request

  # The plain kubectl form, which ends by itself.
  - kubectl: -n offramp create configmap offramp-pause --from-literal=for=4s
  - expect:
      departures: [{subject: node-4, phase: Released, released: Paused}]
    within: 2s
  - kubectl: -n offramp wait configmap/offramp-pause --for=delete --timeout=30s
  - expect:
      departures: [{phase: Released, count: 0}]
      metrics: {offramp_paused: 0}
