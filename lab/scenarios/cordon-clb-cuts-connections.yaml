description: A node is cordoned behind a Classic balancer, and its proxy keeps connections for longer than the draining timeout. The verdict must say that they were cut, even if the node was being put back by then.
tags: [guard, drops]
nodes: 2
ingress: {balancer: clb, policy: Local, workload: DaemonSet}
steps:
  # After this, node-2 has every kept-alive connection.
  - kubectl: cordon node-1
  - {expect: {targets: {node-1: gone}}, only: offramp}
  - wait: 1s
  - kubectl: uncordon node-1
  - expect: {healthy: 2}
  - kubectl: cordon node-2
  - {expect: {targets: {node-2: deregistered}}, only: offramp}
  - kubectl: uncordon node-2
  - expect: {departures: [{subject: node-2, phase: Cancelled, verdict: AtRisk, risk: DrainingTimedOut}]}
    only: offramp
