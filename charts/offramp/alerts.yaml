# A Prometheus rule file. Only the critical alerts should page: they mean that traffic is at risk.
# docs/troubleshooting.md has a section for each.
groups:
  - name: offramp
    rules:
      - alert: OfframpReleasedBeforeQuiet
        # An operator's own decision, and what AWS forces, are nothing to wake anyone for.
        expr: sum by (cluster, kind, reason) (increase(offramp_early_releases_total{reason=~"LastTarget|DeadlineReached|WriteFailed"}[5m])) > 0
        labels: {severity: critical}
        annotations: {summary: "A node or pod was let go while a balancer could still send it new connections."}
      - alert: OfframpTrafficAfterStop
        expr: sum by (cluster, kind) (increase(offramp_connections_after_stop_total{mode="enforce"}[5m])) > 0
        labels: {severity: critical}
        annotations: {summary: "A balancer opened connections to a node or pod that offramp had let go."}
      - alert: OfframpPassedUnchecked
        # What passed while offramp was down is counted at its start, before a scrape has seen the 0.
        expr: >-
          sum by (cluster, request, reason) (increase(offramp_unchecked_requests_total[5m]) > 0
          or offramp_unchecked_requests_total > 0 unless last_over_time(offramp_unchecked_requests_total[1h] offset 5m))
        labels: {severity: critical}
        annotations: {summary: "A request that may have had to be held passed unchecked."}
      - alert: OfframpBalancerEmpty
        expr: max by (cluster, balancer) (offramp_balancer_healthy_targets) == 0 and max by (cluster, balancer) (offramp_balancer_removed_targets) > 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "A balancer has no healthy target, while offramp keeps some out."}
      - alert: OfframpRegistrationOverdue
        expr: max by (cluster) (offramp_oldest_restoration_age_seconds) > 600
        labels: {severity: critical}
        annotations: {summary: "offramp has been unable to put a target back for 10 minutes."}
      - alert: OfframpNoLeader
        expr: max by (cluster) (offramp_leader) == 0 or absent(offramp_leader)
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "offramp has no leader, so nothing is protected."}
      - alert: OfframpWebhooksNotCalled
        expr: max by (cluster) (offramp_webhook_reachable) == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The API server does not reach offramp, so no drain or rollout is held."}
      - alert: OfframpWebhookCallsIgnored
        # The API server's own count, which also has the calls that never reached offramp. Each series begins at 1.
        expr: >-
          sum by (cluster, name) (increase(apiserver_admission_webhook_fail_open_count{name=~".+[.]offramp[.]dev"}[5m]) > 0
          or apiserver_admission_webhook_fail_open_count{name=~".+[.]offramp[.]dev"} > 0
          unless last_over_time(apiserver_admission_webhook_fail_open_count[1h] offset 5m))
        labels: {severity: warning}
        annotations: {summary: "The API server let a request pass because offramp did not answer."}
      - alert: OfframpAWSCallsFailing
        # No hold waits for these four, and a role may lack them on purpose. The doctor names them.
        expr: >-
          sum by (cluster, operation) (rate(offramp_aws_calls_total{result=~"throttled|failed"}[10m])
          or rate(offramp_aws_calls_total{result="denied", operation!~"PutLifecycleHook|ModifyTargetGroupAttributes|DescribeInstances|DescribeNetworkInterfaces"}[10m]))
          > 0.25 * sum by (cluster, operation) (rate(offramp_aws_calls_total[10m]))
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Over a quarter of offramp's attempts at an AWS call fail."}
      - alert: OfframpQueueIsBehind
        expr: sum by (cluster) (increase(offramp_queue_message_age_seconds_sum[15m])) > 30 * sum by (cluster) (increase(offramp_queue_message_age_seconds_count[15m]))
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Notices wait in the queue for over 30 s, of a spot notice's 120."}
      - alert: OfframpUnprotectedPods
        expr: max by (cluster) (offramp_unhooked_pods) > 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "Pods have no stop hook, and so are only partly protected. offramp coverage lists their workloads."}
      - alert: OfframpPaused
        expr: max by (cluster) (offramp_paused) == 1
        for: 2h
        labels: {severity: warning}
        annotations: {summary: "offramp has been paused for 2 hours."}
      - alert: OfframpHoldIsLong
        expr: max by (cluster) (offramp_oldest_hold_age_seconds) > 1200
        labels: {severity: warning}
        annotations: {summary: "offramp has kept a drain, a rollout or a scale-in waiting for 20 minutes."}
