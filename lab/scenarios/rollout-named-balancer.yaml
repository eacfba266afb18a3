description: Restart a DaemonSet on the host's network, behind a Classic balancer that only the settings lead to.
nodes: 2
ingress: {balancer: clb, owner: nobody, workload: DaemonSet, network: hostNetwork}
offramp: {settings: {balancers: [lab-ingress]}}
steps:
  - rollout: ingress
  - expect:
      ingressPods: 2
      departures: [{kind: Pod, phase: Done, count: 2}, {released: DeadlineReached, count: 0}]
      labelled: 0
