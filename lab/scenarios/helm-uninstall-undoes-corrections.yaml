description: Both corrections outlast a restart of the cloud controller and a change to each Service, and helm uninstall undoes them.
tags: [real, guard]
nodes: 2
ingress: {balancer: nlb, internal: clb, policy: Local, replicas: 2, connectionDraining: 0s}
steps:
  - expect:
      attributes:
        ConnectionDraining.Enabled: "true"
        target_health_state.unhealthy.connection_termination.enabled: "false"
        target_health_state.unhealthy.draining_interval_seconds: "300"
  # From here on offramp can repair nothing.
  - offramp: pause --for 10m
  - restart: CloudController
  - expect:
      attributes:
        ConnectionDraining.Enabled: "true"
        target_health_state.unhealthy.connection_termination.enabled: "false"
        target_health_state.unhealthy.draining_interval_seconds: "300"
    for: 15s
  # CrossZone shows that the cloud controller has set the balancers up again.
  - kubectl: -n ingress annotate service --all service.beta.kubernetes.io/aws-load-balancer-cross-zone-load-balancing-enabled=true
  - expect:
      attributes:
        CrossZone: "true"
        ConnectionDraining.Enabled: "true"
        target_health_state.unhealthy.connection_termination.enabled: "false"
        target_health_state.unhealthy.draining_interval_seconds: "300"
    for: 5s
  - helm: uninstall offramp --wait
  - kubectl: get services,configmaps --all-namespaces --output=yaml
    neverPrints: connection-draining
  - expect:
      attributes:
        ConnectionDraining.Enabled: "false"
        target_health_state.unhealthy.connection_termination.enabled: "true"
        target_health_state.unhealthy.draining_interval_seconds: "0"
