description: An instance refresh replaces every node, one at a time. offramp has put its own hook on the group.
nodes: 3
ingress: {balancer: clb, policy: Local, replicas: 2}
group: {noHook: true}
offramp: {settings: {autoScaling: {createHook: true}}}
steps:
  - expect: {hooks: 1}
  - {scaleIn: node-1, because: an instance was taken out of service in response to an instance refresh}
  - launch: node-4
  - expect: {terminated: node-1}
  - {scaleIn: node-2, because: an instance was taken out of service in response to an instance refresh}
  - launch: node-5
  - expect: {terminated: node-2}
  - {scaleIn: node-3, because: an instance was taken out of service in response to an instance refresh}
  - launch: node-6
  - expect:
      terminated: node-3
      departures: [{kind: Node, cause: LifecycleHook, phase: Done, count: 3}, {released: DeadlineReached, count: 0}]
  - expect: {ready: {ingress: 2}}
    within: 2m
