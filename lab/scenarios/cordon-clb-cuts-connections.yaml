description: A node stays cordoned behind a Classic balancer, and its proxy keeps connections for longer than the draining timeout. The verdict must say that they were cut, even if the node was being put back by then.
tags: [guard, drops]
nodes: 4
ingress: {balancer: clb, policy: Local, workload: DaemonSet}
steps:
  - kubectl: cordon node-1 node-2
  - wait: 3s
  - kubectl: uncordon node-2
  - expect:
      departures:
        - {subject: node-1, verdict: AtRisk, risk: DrainingTimedOut}
        - {subject: node-2, verdict: AtRisk, risk: DrainingTimedOut, phase: Cancelled}
    only: offramp
