description: Roll back to the first release while the new one holds a drain and a rollout.
tags: [real, guard]
nodes: 4
ingress: {balancer: nlb, policy: Local, replicas: 2}
cloud: {deregistrationDelay: 60s}
offramp: {from: 44cb156, settings: {settle: {nlb: 40s}}}
steps:
  - helm: upgrade offramp charts/offramp --reuse-values --set image.tag=lab --wait
  - rollout: ingress
    meanwhile:
      - drain: node-4
        meanwhile:
          - expect: {departures: [{kind: Pod}, {subject: node-4}]}
          - helm: rollback offramp 1 --wait
          - expect: {departures: [{kind: Pod, phase: Done, count: 0}]}
  - terminate: node-4
  - expect:
      departures: [{kind: Pod, phase: Done, count: 2}, {subject: node-4, phase: Done}]
      failedOpen: 0
