rule_files: [../../../charts/offramp/alerts.yaml]
# Each alert is silent at the first time, and fires once at the second.
tests:
  - interval: 1m
    input_series:
      - {series: 'offramp_recent_early_releases{object="node/a", reason="LastTarget"}', values: _x10 1x10}
      - {series: 'offramp_recent_early_releases{object="node/b", reason="Paused"}', values: _x10 1x10}
    promql_expr_test:
      - {expr: &ReleasedBeforeQuiet 'count(ALERTS{alertname="OfframpReleasedBeforeQuiet", alertstate="firing"})', eval_time: 9m}
      - {expr: *ReleasedBeforeQuiet, eval_time: 12m, exp_samples: [{labels: '{}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'offramp_recent_connections_after_stop{kind="Pod", object="shop/deployment/cart"}', values: _x10 3x10}
    promql_expr_test:
      - {expr: &TrafficAfterStop 'count(ALERTS{alertname="OfframpTrafficAfterStop", alertstate="firing"})', eval_time: 9m}
      - {expr: *TrafficAfterStop, eval_time: 12m, exp_samples: [{labels: '{}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'offramp_balancer_healthy_targets{balancer="a"}', values: 1x5 0x10}
      - {series: 'offramp_balancer_removed_targets{balancer="a"}', values: 1x15}
      - {series: 'offramp_balancer_healthy_targets{balancer="unused"}', values: 0x15}
      - {series: 'offramp_balancer_removed_targets{balancer="unused"}', values: 0x15}
    promql_expr_test:
      - {expr: &BalancerEmpty 'count(ALERTS{alertname="OfframpBalancerEmpty", alertstate="firing"})', eval_time: 5m}
      - {expr: *BalancerEmpty, eval_time: 8m, exp_samples: [{labels: '{}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'offramp_restoration_age_seconds{object="node/a"}', values: 0+60x15}
    promql_expr_test:
      - {expr: &RegistrationOverdue 'count(ALERTS{alertname="OfframpRegistrationOverdue", alertstate="firing"})', eval_time: 9m}
      - {expr: *RegistrationOverdue, eval_time: 12m, exp_samples: [{labels: '{}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'offramp_leader{instance="a"}', values: 1x5 0x15}
      - {series: 'offramp_leader{instance="b"}', values: 0x20}
    promql_expr_test:
      - {expr: &NoLeader 'count(ALERTS{alertname="OfframpNoLeader", alertstate="firing"})', eval_time: 8m}
      - {expr: *NoLeader, eval_time: 12m, exp_samples: [{labels: '{}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'offramp_webhook_reachable', values: 1x5 0x15}
    promql_expr_test:
      - {expr: &WebhooksNotCalled 'count(ALERTS{alertname="OfframpWebhooksNotCalled", alertstate="firing"})', eval_time: 8m}
      - {expr: *WebhooksNotCalled, eval_time: 12m, exp_samples: [{labels: '{}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'offramp_aws_calls_total{operation="A",result="ok"}', values: 0+10x40}
      - {series: 'offramp_aws_calls_total{operation="A",result="denied"}', values: 0x15 0+30x25}
      - {series: 'offramp_aws_calls_total{operation="PutLifecycleHook",result="denied"}', values: 0+1x40}
    promql_expr_test:
      - {expr: &AWSCallsFailing 'count(ALERTS{alertname="OfframpAWSCallsFailing", alertstate="firing"})', eval_time: 15m}
      - {expr: *AWSCallsFailing, eval_time: 35m, exp_samples: [{labels: '{}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'offramp_queue_message_age_seconds_count', values: 0+1x40}
      - {series: 'offramp_queue_message_age_seconds_sum', values: 0+1x15 15+90x25}
    promql_expr_test:
      - {expr: &QueueIsBehind 'count(ALERTS{alertname="OfframpQueueIsBehind", alertstate="firing"})', eval_time: 15m}
      - {expr: *QueueIsBehind, eval_time: 35m, exp_samples: [{labels: '{}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'offramp_workload_unhooked_pods{object="shop/deployment/cart"}', values: 2x70}
    promql_expr_test:
      - {expr: &UnprotectedPods 'count(ALERTS{alertname="OfframpUnprotectedPods", alertstate="firing"})', eval_time: 50m}
      - {expr: *UnprotectedPods, eval_time: 65m, exp_samples: [{labels: '{}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'offramp_paused', values: 1x130}
    promql_expr_test:
      - {expr: &Paused 'count(ALERTS{alertname="OfframpPaused", alertstate="firing"})', eval_time: 61m}
      - {expr: *Paused, eval_time: 125m, exp_samples: [{labels: '{}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'offramp_hold_age_seconds{object="node/a"}', values: 0+60x25}
    promql_expr_test:
      - {expr: &HoldIsLong 'count(ALERTS{alertname="OfframpHoldIsLong", alertstate="firing"})', eval_time: 15m}
      - {expr: *HoldIsLong, eval_time: 22m, exp_samples: [{labels: '{}', value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'offramp_recent_unchecked_requests{request="eviction",reason="Fault",object="pod/shop/cart-1"}', values: _x10 1x5 stale}
    promql_expr_test:
      - {expr: &PassedUnchecked 'count(ALERTS{alertname="OfframpPassedUnchecked", alertstate="firing"})', eval_time: 9m}
      - {expr: *PassedUnchecked, eval_time: 12m, exp_samples: [{labels: '{}', value: 1}]}
      - {expr: *PassedUnchecked, eval_time: 20m}
  - interval: 1m
    input_series:
      - {series: 'offramp_cordon_age_seconds{object="node/a"}', values: 0+60x70}
    promql_expr_test:
      - {expr: &CordonIsLong 'count(ALERTS{alertname="OfframpCordonIsLong", alertstate="firing"})', eval_time: 59m}
      - {expr: *CordonIsLong, eval_time: 62m, exp_samples: [{labels: '{}', value: 1}]}
  # It fires with most of the hold left.
  - interval: 1m
    input_series:
      - {series: 'offramp_outage_ahead_seconds{object="shop/deployment/cart", node="node-7"}', values: 600-60x9}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="OfframpOutageAhead", alertstate="firing"})', eval_time: 0m}
    alert_rule_test:
      - alertname: OfframpOutageAhead
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, object: shop/deployment/cart, node: node-7}
            exp_annotations:
              summary: "shop/deployment/cart goes down in 9m 0s, unless a replacement starts. See: offramp status node-7"
              runbook_url: https://github.com/offramp-dev/offramp/blob/main/docs/troubleshooting.md#offrampoutageahead
  - interval: 1m
    input_series:
      - {series: 'apiserver_admission_webhook_fail_open_count{name="evictions.offramp.dev"}', values: _x10 1x15 2x10}
      - {series: 'apiserver_admission_webhook_fail_open_count{name="policy.example.com"}', values: 0+1x35}
    promql_expr_test:
      - {expr: &WebhookCallsIgnored 'count(ALERTS{alertname="OfframpWebhookCallsIgnored", alertstate="firing"})', eval_time: 9m}
      - {expr: *WebhookCallsIgnored, eval_time: 12m, exp_samples: [{labels: '{}', value: 1}]}
      - {expr: *WebhookCallsIgnored, eval_time: 20m}
      - {expr: *WebhookCallsIgnored, eval_time: 28m, exp_samples: [{labels: '{}', value: 1}]}
  # Nothing is scraped at all.
  - promql_expr_test:
      - {expr: *NoLeader, eval_time: 6m, exp_samples: [{labels: '{}', value: 1}]}
