description: EKS cordons four old nodes, and drains them one by one. With 45 s of draining, that takes less than half of 4 x 45 s.
nodes: 4
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
cloud: {deregistrationDelay: 45s}
group: {managed: true}
steps:
  - launch: node-5 node-6 node-7 node-8
  - expect: {healthy: 8}
  - {upgrade: node-1 node-2 node-3 node-4, within: 89s}
  - expect:
      departures: [{kind: Node, phase: Done, released: Drained, count: 4}]
