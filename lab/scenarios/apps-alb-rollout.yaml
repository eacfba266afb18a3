description: Restart two applications behind ALBs with ip targets, twice. Only their namespace is labelled, their image has no shell, and one has a preStop of its own.
tags: [ci]
nodes: 3
ingress:
  count: 2
  proxy: plain
  ownPreStop: ingress-2
  replicas: 3
  placement: together
  balancer: alb
  targets: ip
  owner: binding
  # Only the real Load Balancer Controller acts on the second.
  namespaceLabels: {offramp.dev/protect: "true", elbv2.k8s.aws/pod-readiness-gate-inject: enabled}
steps:
  # These pods are older than their balancers, so none has a stop hook. Each settles outside its Service.
  - rollout: all
  - expect:
      ingressPods: 6
      healthy: 3
      departures: [{phase: Done, verdict: Clean, status: '"isolatedAt"', count: 6}]
  - kubectl: [-n, ingress, get, pods, -o, "jsonpath={.items[*].spec.containers[*].lifecycle.preStop}"]
    prints: '{"sleep":{"seconds":'
    only: offramp
  # Now the pods of the first one sleep through their settle.
  - rollout: all
  - expect:
      ingressPods: 6
      departures: [{phase: Done, verdict: Clean, count: 12}, {status: '"isolatedAt"', count: 9}]
  - kubectl: [-n, ingress, get, pods, -l, app.kubernetes.io/instance=lab-2, -o, "jsonpath={.items[0].spec.containers[*].lifecycle}"]
    prints: '{"preStop":{"exec":{"command":["/plain-proxy","goodbye"]}}}'
