description: With no leader, the only pod of a StatefulSet is restarted. It is behind a Classic balancer, so its stop hook must not wait for an NLB's settle.
tags: [guard, drops]
nodes: 1
ingress: {balancer: clb, policy: Local, workload: StatefulSet, replicas: 1}
# 2m by default.
offramp: {replicas: 2, settings: {settle: {nlb: 45s}}}
steps:
  - {depose: true, only: offramp}
  - wait: 19s
  - {rollout: ingress, within: 30s}
  - expect: {healthy: 1}
  - {kubectl: -n offramp delete lease offramp, only: offramp}
