# A Prometheus rule file. Only the critical alerts should page: they mean that traffic is at risk.
# docs/troubleshooting.md has a section for each.
groups:
  - name: offramp
    rules:
      - alert: OfframpOutageAhead
        # An autoscaler that is quick to add a node gets no one out of bed.
        expr: min by (cluster, object, node) (offramp_outage_ahead_seconds)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.object }} goes down in {{ $value | humanizeDuration }}, unless a replacement starts. See: offramp status {{ $labels.node }}"
          runbook_url: https://github.com/offramp-dev/offramp/blob/main/docs/troubleshooting.md#offrampoutageahead
      - alert: OfframpReleasedBeforeQuiet
        # An operator's own decision, and what AWS forces, are nothing to wake anyone for.
        expr: max by (cluster, kind, object, reason) (offramp_recent_early_releases{reason=~"LastTarget|DeadlineReached|WriteFailed"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.object }} was let go while a balancer could still send it new connections ({{ $labels.reason }})."
          runbook_url: https://github.com/offramp-dev/offramp/blob/main/docs/troubleshooting.md#offrampreleasedbeforequiet
      - alert: OfframpTrafficAfterStop
        expr: max by (cluster, kind, object) (offramp_recent_connections_after_stop) > 0
        labels: {severity: critical}
        annotations:
          summary: "A balancer opened {{ $value }} connections to {{ $labels.object }} after offramp had let it go."
          runbook_url: https://github.com/offramp-dev/offramp/blob/main/docs/troubleshooting.md#offramptrafficafterstop
      - alert: OfframpPassedUnchecked
        expr: sum by (cluster, request, reason, object) (offramp_recent_unchecked_requests) > 0
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.request }} of {{ $labels.object }} passed unchecked, though it may have had to be held."
          runbook_url: https://github.com/offramp-dev/offramp/blob/main/docs/troubleshooting.md#offramppassedunchecked
      - alert: OfframpBalancerEmpty
        expr: max by (cluster, balancer) (offramp_balancer_healthy_targets) == 0 and max by (cluster, balancer) (offramp_balancer_removed_targets) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Balancer {{ $labels.balancer }} has no healthy target, while offramp keeps some out."
          runbook_url: https://github.com/offramp-dev/offramp/blob/main/docs/troubleshooting.md#offrampbalancerempty
      - alert: OfframpRegistrationOverdue
        expr: max by (cluster, object) (offramp_restoration_age_seconds) > 600
        labels: {severity: critical}
        annotations:
          summary: "offramp has been unable to put a target of {{ $labels.object }} back for 10 minutes."
          runbook_url: https://github.com/offramp-dev/offramp/blob/main/docs/troubleshooting.md#offrampregistrationoverdue
      - alert: OfframpNoLeader
        expr: max by (cluster) (offramp_leader) == 0 or absent(offramp_leader)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "offramp has no leader, so nothing is protected."
          runbook_url: https://github.com/offramp-dev/offramp/blob/main/docs/troubleshooting.md#offrampnoleader
      - alert: OfframpWebhooksNotCalled
        expr: max by (cluster) (offramp_webhook_reachable) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The API server does not reach offramp, so no drain or rollout is held."
          runbook_url: https://github.com/offramp-dev/offramp/blob/main/docs/troubleshooting.md#offrampwebhooksnotcalled
      - alert: OfframpWebhookCallsIgnored
        # The API server's own count, which also has the calls that never reached offramp. Each series begins at 1.
        expr: >-
          sum by (cluster, name) (increase(apiserver_admission_webhook_fail_open_count{name=~".+[.]offramp[.]dev"}[5m]) > 0
          or apiserver_admission_webhook_fail_open_count{name=~".+[.]offramp[.]dev"} > 0
          unless last_over_time(apiserver_admission_webhook_fail_open_count[1h] offset 5m))
        labels: {severity: warning}
        annotations:
          summary: "The API server let a request pass because the webhook {{ $labels.name }} did not answer."
          runbook_url: https://github.com/offramp-dev/offramp/blob/main/docs/troubleshooting.md#offrampwebhookcallsignored
      - alert: OfframpAWSCallsFailing
        # No hold waits for these four, and a role may lack them on purpose. The doctor names them.
        expr: >-
          sum by (cluster, operation) (rate(offramp_aws_calls_total{result=~"throttled|failed"}[10m])
          or rate(offramp_aws_calls_total{result="denied", operation!~"PutLifecycleHook|ModifyTargetGroupAttributes|DescribeInstances|DescribeNetworkInterfaces"}[10m]))
          > 0.25 * sum by (cluster, operation) (rate(offramp_aws_calls_total[10m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over a quarter of offramp's attempts at the AWS call {{ $labels.operation }} fail."
          runbook_url: https://github.com/offramp-dev/offramp/blob/main/docs/troubleshooting.md#offrampawscallsfailing
      - alert: OfframpQueueIsBehind
        expr: sum by (cluster) (increase(offramp_queue_message_age_seconds_sum[15m])) > 30 * sum by (cluster) (increase(offramp_queue_message_age_seconds_count[15m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Notices wait in the queue for over 30 s, of a spot notice's 120."
          runbook_url: https://github.com/offramp-dev/offramp/blob/main/docs/troubleshooting.md#offrampqueueisbehind
      - alert: OfframpUnprotectedPods
        expr: max by (cluster, object) (offramp_workload_unhooked_pods) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Pods of {{ $labels.object }} have no stop hook, and so are only partly protected. See: offramp coverage"
          runbook_url: https://github.com/offramp-dev/offramp/blob/main/docs/troubleshooting.md#offrampunprotectedpods
      - alert: OfframpPaused
        expr: max by (cluster) (offramp_paused) == 1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "offramp has been paused for 2 hours, so requests can be dropped."
          runbook_url: https://github.com/offramp-dev/offramp/blob/main/docs/troubleshooting.md#offramppaused
      - alert: OfframpHoldIsLong
        expr: max by (cluster, object) (offramp_hold_age_seconds) > 1200
        labels: {severity: warning}
        annotations:
          summary: "offramp has held {{ $labels.object }} for 20 minutes. See: offramp status"
          runbook_url: https://github.com/offramp-dev/offramp/blob/main/docs/troubleshooting.md#offrampholdislong
      - alert: OfframpCordonIsLong
        expr: max by (cluster, object) (offramp_cordon_age_seconds) > 3600
        labels: {severity: warning}
        annotations:
          summary: "A cordon has kept {{ $labels.object }} out of its load balancers for over an hour."
          runbook_url: https://github.com/offramp-dev/offramp/blob/main/docs/troubleshooting.md#offrampcordonislong
