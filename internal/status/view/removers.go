package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/words"
	"github.com/offramp-dev/offramp/internal/settings"
)

// Gaps is what the leader has found lacking.
type Gaps struct {
	// WebhooksUnreachable is set if the last self-check failed.
	WebhooksUnreachable bool
	Workloads           []Covered
	// Groups counts the cluster's Auto Scaling groups, and Hookless names those that lack our hook.
	Groups   int
	Hookless []string
	// GroupsErr is why they are not known.
	GroupsErr error
	// WatchedNodes counts those on which the agent runs.
	WatchedNodes int
	// PodSecurity is the level that offramp's namespace enforces. Witness is from LatestWitness.
	PodSecurity string
	Witness     v1alpha1.WitnessState
}

// Removers lists each as protected or not.
func Removers(s *settings.Settings, gaps Gaps) []Remover {
	var gate, deletes, stopHook, hook, notices string
	switch {
	case s.ReadOnly():
		gate = "Set mode to enforce."
	case !s.Webhooks.Enabled:
		gate = "Turn webhooks.enabled on."
	case gaps.WebhooksUnreachable:
		gate = "The API server does not call the webhooks."
	}
	if !s.Webhooks.HoldDeletes {
		deletes = "Turn webhooks.holdDeletes on."
	}
	// A workload that nobody has asked offramp to protect is no gap in what it does.
	if n := len(slices.DeleteFunc(slices.Clone(gaps.Workloads), func(c Covered) bool {
		return c.Delete || !c.Rollout && !c.Eviction
	})); n > 0 {
		stopHook = fmt.Sprintf("Not for %s. offramp coverage says why.", words.Plural(n, "workload"))
	}
	switch {
	case !s.AutoScaling.Enabled:
		hook = "Turn autoScaling.enabled on."
	case gaps.GroupsErr != nil:
		hook = "The groups cannot be read."
	case gaps.Groups == 0:
		hook = "No group has the tag kubernetes.io/cluster/" + s.ClusterName + "."
	case len(gaps.Hookless) > 0:
		fix := "Turn autoScaling.createHook on."
		if s.AutoScaling.CreateHook {
			fix = "Allow autoscaling:PutLifecycleHook."
		}
		hook = fmt.Sprintf("The lifecycle hook is missing on %.300s. %s", strings.Join(gaps.Hookless, ", "), fix)
	}
	if s.Queue.URL == "" && gaps.WatchedNodes == 0 {
		notices = "Set queue.url, or run the agent."
	}
	unless := func(name, gap string) Remover { return Remover{Name: name, Protected: gap == "", Note: gap} }
	pods, nodes := gate, gate
	if s.Mode == settings.ModeObserve {
		pods = cmp.Or(gate, fmt.Sprintf("Only the pods of enforce.services are, which has %d.", len(s.Enforce.Services)))
	}
	if !s.EnforcesNodes() {
		nodes = "Turn enforce.nodes on."
		hook, notices = nodes, nodes
	}
	autoscaler := unless("cluster-autoscaler", nodes)
	if nodes == "" && hook != "" {
		autoscaler.Note = "For 2 minutes after its drain only, with no lifecycle hook."
	}
	return []Remover{
		unless("rollouts, scale-downs", cmp.Or(pods, deletes)),
		unless("kubectl delete pod, preemption", cmp.Or(pods, stopHook)),
		unless("kubectl drain, EKS upgrades, kured", nodes),
		unless("Karpenter", nodes),
		autoscaler,
		unless("Auto Scaling scale-in, instance refresh", hook),
		unless("spot reclaims, maintenance", notices),
		unless("a balancer that is slower than its settle", cmp.Or(gate, gaps.WitnessGap(s.Witness))),
	}
}
