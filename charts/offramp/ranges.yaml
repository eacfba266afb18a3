# make generate writes this from internal/settings. templates/_checks.tpl holds the settings to it.
- name: settle.clb
  default: 15s
  least: 0s
  most: 1h0m0s
- name: settle.nlb
  default: 2m0s
  least: 0s
  most: 1h0m0s
- name: settle.alb
  default: 30s
  least: 0s
  most: 1h0m0s
- name: settle.dnsTTL
  default: 1m0s
  least: 0s
  most: 1h0m0s
- name: warmUp
  default: 10s
  least: 0s
  most: 1h0m0s
- name: serviceLimits.minSettle
  default: 0s
  least: 0s
  most: 1h0m0s
- name: serviceLimits.maxSettle
  default: 3m0s
  least: 0s
  most: 1h0m0s
  notBelow: serviceLimits.minSettle
- name: holds.eviction
  default: 10m0s
  least: 1s
  most: 24h0m0s
  outlastsSettle: true
- name: holds.rollout
  default: 8m0s
  least: 1s
  most: 24h0m0s
  outlastsSettle: true
- name: holds.lifecycleHook
  default: 15m0s
  least: 1s
  most: 48h0m0s
  outlastsSettle: true
- name: longJobs.limit
  default: 1h30m0s
  least: 1s
  most: 48h0m0s
- name: serving.launchLimit
  default: 10m0s
  least: 1s
  most: 48h0m0s
- name: holds.autoscaler
  default: 1m40s
  least: 1s
  most: 24h0m0s
- name: holds.terminationHandler
  default: 1m30s
  least: 1s
  most: 24h0m0s
- name: holds.unwatchedSpot
  default: 0s
  least: 0s
  most: 24h0m0s
- name: notices.maintenanceLead
  default: 30m0s
  least: 1s
  most: 720h0m0s
- name: notices.rebalanceLimit
  default: 30m0s
  least: 1s
  most: 24h0m0s
- name: autoScaling.heartbeatTimeout
  default: 1m0s
  least: 30s
  most: 2h0m0s
- name: holds.causeGrace
  default: 10s
  least: 1s
  most: 1h0m0s
- name: holds.replacementGrace
  default: 10s
  least: 0s
  most: 1h0m0s
- name: holds.withdrawAfter
  default: 30s
  least: 1s
  most: 1h0m0s
- name: shutdownDelay
  default: 0s
  least: 0s
  most: 15s
- name: webhooks.certLifetime
  default: 8760h0m0s
  least: 1h0m0s
  most: 8760h0m0s
- name: webhooks.checkInterval
  default: 1m0s
  least: 1s
  most: 24h0m0s
- name: stopHook.cap
  default: 4m0s
  least: 1s
  most: 24h0m0s
  outlastsSettle: true
- name: stopHook.kubeProxyLag
  default: 3s
  least: 0s
  most: 1m0s
- name: stopHook.exitAllowance
  default: 30s
  least: 0s
  most: 24h0m0s
- name: aws.callTimeout
  default: 10s
  least: 100ms
  most: 1m0s
- name: aws.pollInterval
  default: 2s
  least: 100ms
  most: 1m0s
- name: aws.idleInterval
  default: 30s
  least: 0s
  most: 30m0s
  notBelow: aws.pollInterval
- name: aws.maxReadAge
  default: 15s
  least: 0s
  most: 1h0m0s
  notBelow: aws.pollInterval
- name: aws.discoveryInterval
  default: 5m0s
  least: 1s
  most: 24h0m0s
- name: autoScaling.pollInterval
  default: 10s
  least: 100ms
  most: 15s
- name: doctor.interval
  default: 5m0s
  least: 1s
  most: 24h0m0s
- name: history.maxAge
  default: 168h0m0s
  least: 1s
  most: 8760h0m0s
- name: leaderElection.leaseDuration
  default: 15s
  least: 2s
  most: 10m0s
