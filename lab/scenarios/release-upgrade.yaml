description: Upgrade the first release while it holds a drain and a rollout. The pods that it gave a stop hook are answered by the new one.
tags: [real, guard]
nodes: 4
ingress: {balancer: nlb, policy: Local, replicas: 2}
cloud: {deregistrationDelay: 60s}
offramp: {from: 44cb156, settings: {settle: {nlb: 40s}}}
steps:
  - kubectl: cordon node-4
  - expect: {targets: {node-4: deregistered}}
  - rollout: ingress
    meanwhile:
      - drain: node-4
        meanwhile:
          - expect: {departures: [{kind: Pod, reason: Settling}]}
          - helm: upgrade offramp charts/offramp --reuse-values --set image.tag=lab --wait
          - expect: {departures: [{kind: Pod, phase: Done, count: 0}]}
  - terminate: node-4
  - expect:
      departures: [{kind: Pod, phase: Done, verdict: Clean, count: 2}, {subject: node-4, phase: Done, verdict: Clean}]
      failedOpen: 0
  - {offramp: history, prints: "Total: 2. Clean: 2."}
