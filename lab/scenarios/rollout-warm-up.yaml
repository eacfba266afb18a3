description: Roll out a pod that is Ready at once, but for 15 s can take only half of the requests.
nodes: 2
zones: 2
ingress: {balancer: alb, targets: ip, replicas: 1}
offramp: {settings: {warmUp: 15s}}
steps:
  - kubectl:
      - --namespace=ingress
      - patch
      - deployment/ingress
      - --type=json
      - '--patch=[{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--slow-start=15"}]'
  - kubectl: -n ingress rollout status deployment/ingress
  - expect:
      ingressPods: 1
      departures: [{kind: Pod, phase: Done, count: 1}, {released: DeadlineReached, count: 0}]
      labelled: 0
