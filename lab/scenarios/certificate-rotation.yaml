description: Replace the webhooks' certificate authority while a drain is held. No call of a webhook fails.
tags: [e2e, guard]
nodes: 3
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
cloud: {deregistrationDelay: 45s}
offramp: {replicas: 2}
steps:
  # The self-check calls the gate every second throughout.
  - drain: node-3
    meanwhile:
      - kubectl: [-n, offramp, patch, secret, offramp-ca, --type=merge, --patch, '{"data": null}']
      - expect:
          event: {reason: CertificateRotated}
  - terminate: node-3
  - expect:
      departures: [{subject: node-3, phase: Done, released: Drained}]
      failedOpen: 0
    for: 3s
