// Package doctor finds the settings that drop requests or cut work short.
// Its checks are pure functions of an Inventory.
package doctor

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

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
	Bindings   []Binding
	Namespaces []metav1.ObjectMeta
	// Balancers has AWS's own word, which counts above any annotation.
	Balancers []v1alpha1.BalancerSpec
	Lags      map[v1alpha1.BalancerRef][]v1alpha1.Lag
	Groups    []autoscaling.Group
	Nodes     Nodes
	// Offramp is nil unless it runs, or is among the manifests.
	Offramp *settings.Settings
	Faults  Faults

	// unread has the ConfigMaps that are named, and may not be read.
	unread  []ref
	skipped skips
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
	// findings is by id and object: two balancers may lead to one workload.
	findings map[[2]string]view.Finding
	examined view.Examined
}

// Examine returns the findings, the gravest first.
func Examine(inventory Inventory) view.Examination {
	e := &exam{
		Inventory: inventory, settings: cmp.Or(inventory.Offramp, new(settings.Default())),
		findings: map[[2]string]view.Finding{},
	}
	e.skipped, e.fronts = maps.Clone(e.skipped), e.findFronts()
	e.examineFronts()
	for i := range e.Workloads {
		for _, check := range []func(*Workload){e.removerCeiling, e.autoscalerGrace, e.safeToEvict, e.sharedQueue,
			e.optionsUnread} {
			check(&e.Workloads[i])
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
	findings := slices.AppendSeq([]view.Finding{}, maps.Values(e.findings))
	return view.Examination{Findings: Sorted(findings), Examined: e.examined, Skipped: e.skipped.sorted()}
}

func (e *exam) examineFronts() {
	index := e.indexBackends()
	for i, f := range e.fronts {
		if selector := f.service.Spec.Selector; len(selector) > 0 {
			f.backends = index.selected(f.service.Namespace, labels.SelectorFromValidatedSet(selector))
		}
		if i == 0 || e.fronts[i-1].service != f.service {
			if e.examined.Services++; len(f.backends) == 0 {
				e.skipped.add("the pods of Service", f.service.Namespace, f.service.Name,
					"it selects no Deployment, StatefulSet or DaemonSet that was read.")
			}
		}
		if !f.boundOnly {
			for _, check := range []func(front){e.drainingOff, e.crossZoneOff, e.resetsUnhealthy, e.slowHealthCheck,
				e.checkOnTLSPort, e.slowDrains, e.spotNotice, e.clientIP} {
				check(f)
			}
		}
		e.examineBackends(f)
	}
}

func (e *exam) examineBackends(f front) {
	stance := e.stanceOf(f)
	for _, w := range f.backends {
		if e.proxyProtocol(f, w); w.examinedFor == nil {
			e.examined.Workloads++
		} else if *w.examinedFor == *stance {
			continue
		}
		w.examinedFor = stance
		for _, check := range []func(front, *backend){e.localUnprotected, e.targetUnprotected, e.shutdownGrace,
			e.gracePeriod, e.minReady, e.replicas, e.recreate, e.keepAlive, e.keepAliveTime} {
			check(f, w)
		}
	}
}

// Sorted also drops repeats.
func Sorted(findings []view.Finding) []view.Finding {
	slices.SortStableFunc(findings, func(a, b view.Finding) int {
		return cmp.Or(cmp.Compare(rank(a.Severity), rank(b.Severity)), cmp.Compare(a.Object, b.Object),
			cmp.Compare(a.ID, b.ID))
	})
	seen := map[[2]string]bool{}
	return slices.DeleteFunc(findings, func(f view.Finding) (repeat bool) {
		key := [2]string{f.ID, f.Object}
		repeat, seen[key] = seen[key], true
		return repeat
	})
}

func rank(severity view.Severity) int { return slices.Index(view.Severities, severity) }

// report keeps the gravest finding of one id for an object, and of equals the first.
func (e *exam) report(id string, severity view.Severity, object, message, fix string) {
	key := [2]string{id, object}
	if known, met := e.findings[key]; !met || rank(severity) < rank(known.Severity) {
		e.findings[key] = view.Finding{ID: id, Severity: severity, Object: object, Message: message, Fix: fix}
	}
}

func seconds(d time.Duration) int { return int(math.Ceil(d.Seconds())) }
