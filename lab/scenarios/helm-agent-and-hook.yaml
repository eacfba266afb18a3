description: helm --wait succeeds where the namespace refuses the agent, and where the agent finds no metadata. The uninstall deletes the hook that offramp made.
tags: [ci, real, guard]
nodes: 2
ingress: {balancer: nlb, policy: Cluster, replicas: 2}
group: {noHook: true}
offramp: {settings: {autoScaling: {createHook: true}, correctBalancers: false}}
steps:
  - expect: {hooks: 1}
  - helm: upgrade offramp charts/offramp --reuse-values --wait --set agent.enabled=true
    prints: the namespace is restricted, so the agent is left out
  - kubectl: -n offramp get configmap offramp-report --output=jsonpath={.data}
    prints: enforces the Pod Security level restricted
  - kubectl: label namespace offramp pod-security.kubernetes.io/enforce=privileged --overwrite
  - helm: upgrade offramp charts/offramp --reuse-values --wait
    neverPrints: left out
  - expect: {ready: {offramp-agent: 2}}
    for: 5s
  - kubectl: -n offramp logs daemonset/offramp-agent
    prints: will keep trying
  - helm: uninstall offramp --wait
  - kubectl: get validatingadmissionpolicies,validatingadmissionpolicybindings,clusterroles,clusterrolebindings --output=name
    neverPrints: offramp
  - expect: {hooks: 0}
    within: 1s
