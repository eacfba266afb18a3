description: An unrelated Service still names a balancer that somebody deleted in AWS. A drain must still take the node out of the live one.
tags: [ci, guard]
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
steps:
  # The class only keeps the lab's cloud controller from making it a balancer.
  - apply: |
      apiVersion: v1
      kind: Service
      metadata: {name: old-demo, namespace: default}
      spec: {type: LoadBalancer, loadBalancerClass: example.com/none, selector: {app: old-demo}, ports: [{port: 80}]}
  - kubectl: [patch, service, old-demo, --subresource=status, --type=merge, --patch, '{"status":{"loadBalancer":{"ingress":[{"hostname":"a0deleted-1.us-east-1.elb.amazonaws.com"}]}}}']
  - expect: {event: {reason: BalancerNotFound}}
  # A plain drain takes 6 s of draining, and kubectl's next try.
  - {drain: node-3, within: 15s}
  - terminate: node-3
  - wait: 4s
  - expect: {departures: [{subject: node-3, released: Drained, verdict: Clean}]}
    within: 3s
