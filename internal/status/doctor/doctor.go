// Package doctor finds the settings that drop requests or cut work short.
// Its checks are pure functions of an Inventory.
package doctor

import (
	"cmp"
	"math"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/aws/autoscaling"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/internal/status/view"
)

// Inventory is what there is to examine. A part that could not be read is empty, and leads to no finding.
type Inventory struct {
	Services   []corev1.Service
	Workloads  []Workload
	ConfigMaps []corev1.ConfigMap
	Budgets    []policyv1.PodDisruptionBudget
	Scalers    []autoscalingv2.HorizontalPodAutoscaler
	// Balancers has AWS's own word, which counts above any annotation.
	Balancers []v1alpha1.BalancerSpec
	Lags      map[v1alpha1.BalancerRef][]v1alpha1.Lag
	Groups    []autoscaling.Group
	Nodes     Nodes
	// Offramp is nil unless it runs, or is among the manifests.
	Offramp *settings.Settings
	Faults  Faults

	// unread has the ConfigMaps that are named, and may not be read.
	unread []ref
}

// Nodes counts the EC2 nodes. It is zero for manifests.
type Nodes struct{ All, Spot, Zones int }

// Faults are those that only a running offramp can know of.
type Faults struct {
	// Denied has the IAM actions whose last call AWS denied.
	Denied            []string
	WebhooksNotCalled bool
	// PlaceholderRefusal is what the API server said to a dry run.
	PlaceholderRefusal string
	// NoAgent is set if no Node has its annotation. PodSecurity is the level that offramp's namespace enforces.
	NoAgent     bool
	PodSecurity string
	// Witness is the state in which the latest watches have all ended, if there is one.
	Witness v1alpha1.WitnessState
}

// exam is one look at an inventory.
type exam struct {
	Inventory
	// settings are offramp's, or else its defaults.
	settings *settings.Settings
	fronts   []front
	findings []view.Finding
}

// Examine returns the findings, the gravest first.
func Examine(inventory Inventory) []view.Finding {
	e := &exam{
		Inventory: inventory, settings: cmp.Or(inventory.Offramp, new(settings.Default())), findings: []view.Finding{},
	}
	e.fronts = e.findFronts()
	for _, f := range e.fronts {
		for _, check := range []func(front){e.drainingOff, e.crossZoneOff, e.resetsUnhealthy, e.slowHealthCheck,
			e.checkOnTLSPort, e.slowDrains, e.spotNotice, e.clientIP} {
			check(f)
		}
		for _, w := range f.backends {
			for _, check := range []func(front, Workload){e.localUnprotected, e.shutdownGrace, e.gracePeriod, e.minReady,
				e.replicas, e.recreate, e.keepAlive, e.keepAliveTime, e.proxyProtocol} {
				check(f, w)
			}
		}
	}
	for _, w := range e.Workloads {
		for _, check := range []func(Workload){e.removerCeiling, e.autoscalerGrace, e.safeToEvict, e.sharedQueue,
			e.optionsUnread} {
			check(w)
		}
	}
	for _, group := range e.Groups {
		e.group(group)
	}
	e.ownCeilings()
	e.ownFaults()
	e.noAgent()
	e.noWitness()
	e.settles()
	return Sorted(e.findings)
}

// Sorted also drops repeats: two balancers may lead to one workload.
func Sorted(findings []view.Finding) []view.Finding {
	slices.SortStableFunc(findings, func(a, b view.Finding) int {
		return cmp.Or(cmp.Compare(slices.Index(view.Severities, a.Severity), slices.Index(view.Severities, b.Severity)),
			cmp.Compare(a.Object, b.Object), cmp.Compare(a.ID, b.ID))
	})
	seen := map[[2]string]bool{}
	return slices.DeleteFunc(findings, func(f view.Finding) (repeat bool) {
		key := [2]string{f.ID, f.Object}
		repeat, seen[key] = seen[key], true
		return repeat
	})
}

func (e *exam) report(id string, severity view.Severity, object, message, fix string) {
	e.findings = append(e.findings, view.Finding{ID: id, Severity: severity, Object: object, Message: message, Fix: fix})
}

// reportUnless lowers a finding that offramp covers, and says how it does.
func (e *exam) reportUnless(covered bool, how, id string, severity view.Severity, object, message, fix string) {
	if covered {
		severity, message = view.Info, message+" offramp covers this: "+how
	}
	e.report(id, severity, object, message, fix)
}

func (e *exam) protectsNodes() bool { return e.Offramp != nil && e.Offramp.EnforcesNodes() }

func (e *exam) protects(f front, w Workload) bool {
	if e.Offramp == nil || !e.Offramp.Webhooks.Enabled || e.Faults.WebhooksNotCalled {
		return false
	}
	proxy, _ := e.Offramp.Proxy(w.Template.Labels, w.Template.Annotations)
	return proxy.Protected && e.Offramp.Covers(w.Namespace) &&
		e.Offramp.EnforcesService(f.service.Namespace, f.service.Name)
}

func (e *exam) protectsAll(f front) bool {
	return len(f.backends) > 0 && !slices.ContainsFunc(f.backends, func(w Workload) bool { return !e.protects(f, w) })
}

// sameNamespace lets a manifest that names none be in any.
func sameNamespace(a, b string) bool { return a == b || a == "" || b == "" }

func seconds(d time.Duration) int { return int(math.Ceil(d.Seconds())) }
