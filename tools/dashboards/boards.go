package main

// Every replica reports the same state, so a gauge of it takes the max before any sum.
var traffic = board{
	uid: "offramp-traffic", title: "offramp: is traffic safe now?",
	answers: []answer{
		{"Fewest healthy targets", "In any balancer.", "none", `min(offramp_balancer_healthy_targets{HERE})`, 0, "red"},
		{"Departures at risk", "In the chosen time. Requests may have been dropped: offramp history says why.", "none", `sum(increase(offramp_departures_at_risk_total{HERE}[$__range]))`, 0.5, "red"},
		{"Holds", "Departures that are keeping a drain, a rollout or a scale-in waiting.", "none", `sum(max by (cluster, kind) (offramp_holds{HERE}))`, 1, "blue"},
		{"Oldest hold", "Long jobs aside.", "s", `max(offramp_oldest_hold_age_seconds{HERE})`, 1200, "orange"},
		{"Pods with no stop hook", "offramp coverage lists their workloads.", "none", `sum(max by (cluster) (offramp_unhooked_pods{HERE}))`, 1, "orange"},
		{"Paused", "While paused, offramp holds nothing.", "bool_yes_no", `max(offramp_paused{HERE})`, 1, "red"},
	},
	graphs: []graph{
		{"Healthy targets", "As AWS last reported them, less those that offramp has taken out.", "none", []line{
			{`max by (cluster, balancer) (offramp_balancer_healthy_targets{HERE})`, "{{balancer}}"},
		}},
		{"Headroom", "Healthy targets above the floor.", "none", []line{
			{`max by (cluster, balancer) (clamp_min(offramp_balancer_healthy_targets{HERE} - offramp_balancer_floor_targets{HERE}, 0))`, "{{balancer}}"},
		}},
		{"Leaving now", "Unfinished departures.", "none", []line{
			{`sum by (phase) (max by (cluster, kind, phase) (offramp_departures{HERE}))`, "{{phase}}"},
		}},
		{"Verdicts by workload", "Departures that ended in the 24 hours before each point. offramp history has the story of each.", "none", []line{
			{`sum by (workload, verdict) (max by (cluster, workload, verdict) (offramp_verdicts{HERE}))`, "{{workload}}: {{verdict}}"},
		}},
		{"Holds by node and workload", "The age of the oldest hold of each.", "s", []line{
			{`max by (object) (max_over_time(offramp_hold_age_seconds{HERE}[$__rate_interval]))`, "{{object}}"},
		}},
		{"Finished departures", "Since each replica started, by cause and outcome.", "none", []line{
			{`sum by (cause, outcome) (offramp_departures_finished_total{HERE})`, "{{cause}}: {{outcome}}"},
		}},
		{"Releases before quiet, and waits for the floor", "A wait for the floor is offramp at work. A release before quiet is not.", "none", []line{
			{`sum(increase(offramp_early_releases_total{HERE}[$__rate_interval]))`, "released before quiet"},
			{`sum(increase(offramp_floor_deferrals_total{HERE}[$__rate_interval]))`, "waited for the floor"},
		}},
		{"Targets kept out", "Those to put back would be registered again if their departure were called off.", "none", []line{
			{`sum(max by (cluster, balancer) (offramp_balancer_removed_targets{HERE}))`, "out"},
			{`sum(max by (cluster) (offramp_registrations_owed{HERE}))`, "to put back"},
		}},
		{"Time to release", "The 95th percentile over an hour.", "s", []line{
			{`histogram_quantile(0.95, sum by (le, kind) (rate(offramp_release_duration_seconds_bucket{HERE}[1h])))`, "{{kind}}"},
		}},
		{"Time in each phase", "The mean since each replica started.", "s", []line{
			{`sum by (phase) (offramp_phase_duration_seconds_sum{HERE}) / sum by (phase) (offramp_phase_duration_seconds_count{HERE})`, "{{phase}}"},
		}},
	},
}

var health = board{
	uid: "offramp-health", title: "offramp: is offramp healthy?",
	answers: []answer{
		{"Has a leader", "With none, nothing is protected.", "bool_yes_no", `min(max by (cluster) (offramp_leader{HERE}))`, 0, "red"},
		{"Webhooks are called", "By the leader's last self-check.", "bool_yes_no", `min(offramp_webhook_reachable{HERE})`, 0, "red"},
		{"Unreadable balancers", "Those whose last read failed.", "none", `sum(1 - max by (cluster, balancer) (offramp_balancer_observed{HERE}))`, 1, "red"},
		{"Oldest target to put back", "For how long offramp has been trying to put a target back.", "s", `max(offramp_oldest_restoration_age_seconds{HERE})`, 600, "red"},
	},
	graphs: []graph{
		{"AWS calls", "Attempts a second. The budget for the load balancer APIs is aws.callsPerSecond.", "reqps", []line{
			{`sum by (operation) (rate(offramp_aws_calls_total{HERE}[$__rate_interval]))`, "{{operation}}"},
		}},
		{"AWS results", "Anything but ok is an error or a throttle.", "reqps", []line{
			{`sum by (result) (rate(offramp_aws_calls_total{HERE}[$__rate_interval]))`, "{{result}}"},
		}},
		{"Webhook time", "The 99th percentile. The API server gives up after 2 s.", "s", []line{
			{`histogram_quantile(0.99, sum by (le, webhook) (rate(offramp_webhook_duration_seconds_bucket{HERE}[$__rate_interval])))`, "{{webhook}}"},
		}},
		{"Requests that passed unchecked", "Since each replica started. They may have had to be held.", "none", []line{
			{`sum by (reason) (offramp_unchecked_requests_total{HERE})`, "{{reason}}"},
		}},
		{"Time in the queue", "The mean age of a message when it was handled, since the leader started. Empty with no queue.", "s", []line{
			{`sum(offramp_queue_message_age_seconds_sum{HERE}) / sum(offramp_queue_message_age_seconds_count{HERE})`, "age"},
		}},
		{"Reconcile errors", "Each is tried again.", "ops", []line{
			{`sum by (controller) (rate(controller_runtime_reconcile_errors_total{HERE}[$__rate_interval]) and on (job, instance) offramp_leader{HERE})`, "{{controller}}"},
		}},
		{"Work waiting", "Items in each reconciler's queue.", "none", []line{
			{`sum by (name) (workqueue_depth{HERE} and on (job, instance) offramp_leader{HERE})`, "{{name}}"},
		}},
		{"Memory", "Resident, by replica.", "bytes", []line{
			{`process_resident_memory_bytes{HERE} and on (job, instance) offramp_leader{HERE}`, "{{instance}}"},
		}},
		{"CPU", "In cores, by replica.", "none", []line{
			{`rate(process_cpu_seconds_total{HERE}[$__rate_interval]) and on (job, instance) offramp_leader{HERE}`, "{{instance}}"},
		}},
	},
}
