description: Drain a node behind a Classic balancer whose draining ends before the default settle. The pod must close its connections before they are cut.
nodes: 3
ingress: {balancer: clb, policy: Local, replicas: 2, connectionDraining: 10s}
offramp: {settings: {settle: {clb: 15s}, stopHook: {kubeProxyLag: 3s}}}
steps:
  - drain: node-1
  - terminate: node-1
  - expect:
      departures: [{subject: node-1, phase: Done, released: Drained, verdict: Clean}]
