# -- The cluster's name, as in its AWS tags. Required.
clusterName: ""
# -- `enforce`; `observe`: only record; or `off`: protect nothing, undo everything, and become Ready once it is safe to remove.
mode: enforce
# -- The only namespaces whose pods offramp may watch and change. Empty means all. The doctor reads ingress-nginx's ConfigMap only in those that are named.
ingressNamespaces: []
# -- Further settings, as in docs/reference.md. RBAC and the webhooks follow them.
settings: {}
# -- `debug`, `info` or `error`. At `debug`, the Kubernetes libraries log too.
logLevel: info
# -- Labels for every object of the chart, and for its pods. The placeholder pods take `settings.placeholder.labels`.
commonLabels: {}

image:
  # -- The image. A released chart names its own; with a checkout's, name the one that `make image` has pushed.
  repository: offramp
  # -- Empty means the chart's appVersion.
  tag: ""
  # -- A `sha256:` digest, to use in place of the tag.
  digest: ""
  # -- The image's pull policy.
  pullPolicy: IfNotPresent
# -- Secrets for pulling the image.
imagePullSecrets: []

serviceAccount:
  # -- Create the ServiceAccount.
  create: true
  # -- Its name. Empty means the release's full name.
  name: ""
  # -- Its annotations, such as `eks.amazonaws.com/role-arn` for IRSA. Pod Identity needs none.
  annotations: {}
rbac:
  # -- Create the roles and their bindings.
  create: true
admissionPolicies:
  # -- Create ValidatingAdmissionPolicies that limit offramp's account to the fields that it needs. The agent always has one.
  enabled: true
crds:
  # -- Install and upgrade the CRDs.
  enabled: true
  # -- Keep them, and with them the finished departures, at an uninstall.
  keep: true
cleanup:
  # -- Run `offramp cleanup` before `helm uninstall` removes anything.
  enabled: true

agent:
  # -- Run a DaemonSet that reads each instance's spot, rebalance and maintenance notices, so that no queue is needed.
  enabled: true
  # -- Have it count the traffic of each departing target, so that holds end on evidence. It then runs as root, with NET_ADMIN alone.
  witness: true
  # -- Use the node's network, which the witness and a metadata hop limit of 1 require. Helm then leaves the agent out of a namespace that does not allow privileged pods.
  hostNetwork: true
  # -- Its node selector, such as `eks.amazonaws.com/capacityType: SPOT`. Fargate and hybrid nodes are always left out.
  nodeSelector:
    kubernetes.io/os: linux
  # -- Its tolerations.
  # @default -- every taint
  tolerations:
    - operator: Exists
  # -- Its priority class.
  priorityClassName: system-node-critical
  # -- Its container's resources.
  # @default -- requests of 5m and 32Mi
  resources:
    requests:
      cpu: 5m
      memory: 32Mi
  # -- Fields to set in its pod's security context.
  podSecurityContext: {}
  # -- Fields to set in its container's security context.
  securityContext: {}
  # -- Further environment variables, such as `AWS_EC2_METADATA_SERVICE_ENDPOINT` on an IPv6-only node.
  extraEnv: []

monitoring:
  # -- Labels for the ServiceMonitor and the PrometheusRule, such as `release: kube-prometheus-stack`.
  labels: {}
  serviceMonitor:
    # -- Have the Prometheus Operator scrape offramp, and add the label `cluster`.
    enabled: false
    # -- How often.
    interval: 15s
  alerts:
    # -- Create a PrometheusRule from alerts.yaml.
    enabled: false
    # -- Further labels for every alert, such as `team: platform`. They replace an alert's own.
    labels: {}
    # -- The names of the alerts to leave out, such as `OfframpCordonIsLong`.
    disabled: []
    # -- Where your copy of docs/troubleshooting.md is. Empty links each alert to the project's.
    runbookURL: ""
  dashboards:
    # -- Create a ConfigMap for each dashboard, for Grafana's sidecar.
    enabled: false
    # -- Their namespace. Empty means the release's.
    namespace: ""
    # -- The labels that the sidecar looks for.
    labels:
      grafana_dashboard: "1"
notifications:
  # -- A Secret with the URL of a Slack-compatible webhook. Empty sends none.
  secretName: ""
  # -- The URL's key in it.
  secretKey: url

certManager:
  # -- Have cert-manager issue the webhooks' certificate. Otherwise offramp does.
  enabled: false
  # -- The issuer to use. Empty means a certificate authority that the chart creates.
  issuerRef: {}

# -- Use the node's network, for a pod network that the control plane cannot reach.
hostNetwork: false
ports:
  # -- The HTTP API and the metrics.
  api: 8080
  # -- Where stopping pods ask whether they may go on. Running pods keep the port that they were given.
  stopHook: 8081
  # -- The webhooks. The control plane must reach this port on offramp's pods.
  webhook: 9443

networkPolicy:
  # -- Limit who may connect to offramp. The stop hook's port then takes only protected pods.
  enabled: false
  # -- Peers that may use the API and the metrics. Empty means any.
  apiFrom: []
  # -- Peers that may use the webhooks, such as the control plane's `ipBlock`. Empty means any.
  webhookFrom: []
  # -- Further peers for the stop hook, such as the nodes' `ipBlock` for ingress pods with `hostNetwork`.
  stopHookFrom: []
  # -- Namespaces in which to let pods with a preset's labels, or `offramp.dev/protect=true`, reach the stop hook. List only those that already deny egress: in any other, this would cut the pods off from their backends.
  stopHookEgressNamespaces: []

# -- Every replica serves the webhooks, and one leads.
replicaCount: 2
podDisruptionBudget:
  # -- Create a disruption budget, if there is more than one replica.
  enabled: true
  # -- How many replicas may be evicted at once.
  maxUnavailable: 1
# -- How many old revisions the Deployment and the agent's DaemonSet keep.
revisionHistoryLimit: 10
# -- Fields to set in the pods' security context. Left alone, it meets Pod Security `restricted`.
podSecurityContext: {}
# -- The same for the container's.
securityContext: {}
# -- The pods' priority class.
priorityClassName: system-cluster-critical
# -- The container's resources.
# @default -- requests of 50m and 128Mi
resources:
  requests:
    cpu: 50m
    memory: 128Mi
# -- The pods' node selector.
nodeSelector:
  kubernetes.io/os: linux
# -- The pods' tolerations.
tolerations: []
# -- The pods' affinity.
affinity: {}
# -- Empty spreads the replicas over nodes and zones where it can.
topologySpreadConstraints: []
# -- Further annotations for the pods.
podAnnotations: {}
# -- Further labels for the pods.
podLabels: {}
# -- Further arguments for `offramp run`.
extraArgs: []
# -- Further environment variables, such as `AWS_REGION` or `HTTPS_PROXY`.
extraEnv: []
# -- Further volumes for the controller and the cleanup, such as a proxy's certificate authority.
extraVolumes: []
# -- Where to mount them.
extraVolumeMounts: []

# -- Replaces the chart's name in the names of its objects.
nameOverride: ""
# -- Replaces the full name of its objects.
fullnameOverride: ""
