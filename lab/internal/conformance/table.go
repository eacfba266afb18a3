// Package conformance holds simulated and real nodes to one table: what a balancer
// sees when a node's only pod is deleted under externalTrafficPolicy Local.
package conformance

import "time"

const (
	// held is how long a hook holds the pod.
	held = 20 * time.Second
	// lateness covers kube-proxy's lag and a busy machine. It is well below the gaps between the table's times.
	lateness = 7 * time.Second
)

// stop is one way for a pod to stop. In each, the health check fails at once.
type stop struct {
	name string
	// preStop is YAML. HOOK stands for the host and port of the lab's hook server.
	preStop      string
	shutdownWait time.Duration
	probePeriod  time.Duration
	gracePeriod  time.Duration

	// No request fails before requestsFail, and the pod is not gone before gone.
	requestsFail, gone time.Duration
}

const waitShutdown = "exec: {command: [/wait-shutdown]}"

var stops = []stop{
	{name: "no-hook"},
	{name: "sleeps", preStop: "exec: {command: [sh, -c, sleep 20; /wait-shutdown]}", requestsFail: held, gone: held},
	// Readiness fails from SIGTERM on, and three failures stop the forwarding.
	{name: "unready-at-once", preStop: waitShutdown, shutdownWait: held, requestsFail: 2 * time.Second, gone: held},
	{name: "unready-slowly", preStop: waitShutdown, shutdownWait: held, probePeriod: 4 * time.Second, requestsFail: 8 * time.Second, gone: held},
	{name: "http-held", preStop: "httpGet: {HOOK, path: /held}", requestsFail: held, gone: held},
	{name: "http-body-held", preStop: "httpGet: {HOOK, path: /body-held}", requestsFail: held, gone: held},
	{name: "http-past-grace", preStop: "httpGet: {HOOK, path: /held}", gracePeriod: 10 * time.Second, requestsFail: 10 * time.Second, gone: 10 * time.Second},
	{name: "http-error", preStop: "httpGet: {HOOK, path: /error}"},
	{name: "http-closed", preStop: "httpGet: {HOOK, path: /closed}", requestsFail: held / 2, gone: held / 2},
	{name: "http-refused", preStop: "httpGet: {host: 127.0.0.1, port: 1}"},
}

// mark is something done to a node. None fails a Service's health check or its forwarding.
type mark struct {
	kubectl      []string
	proxyHealthy bool
}

var marks = []mark{
	{[]string{"cordon", node}, true},
	{[]string{"label", "node", node, "node.kubernetes.io/exclude-from-external-load-balancers=true"}, true},
	{[]string{"taint", "node", node, "ToBeDeletedByClusterAutoscaler=0:NoSchedule"}, false},
}
