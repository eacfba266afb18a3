// Package health tells people what keeps offramp from doing as they expect.
package health

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/notify"
	"github.com/offramp-dev/offramp/controllers/internal/wake"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/internal/status/metrics"
	"github.com/offramp-dev/offramp/internal/status/view"
)

// reminder is how long the API server keeps an Event.
const reminder = time.Hour

// A look at thousands of pods is followed by a rest that is so many times as long, since the holds need the CPU.
const restFactor, longestRest = 100, 30 * time.Second

// Auditor looks at everything at once, and tells of each finding once in a reminder's time.
type Auditor struct {
	*snapshot.Observer
	Events  notify.Events
	Metrics *metrics.Metrics

	told       map[finding]time.Time
	strategies strategies
	restsUntil time.Time
	covered    atomic.Pointer[[]view.Covered]
}

// Coverage is that of the last look. known is false before the first.
func (a *Auditor) Coverage() (workloads []view.Covered, known bool) {
	covered := a.covered.Load()
	return ptr.Deref(covered, nil), covered != nil
}

type finding struct {
	about types.UID
	what  string
}

// Setup adds the auditor to the manager.
func (a *Auditor) Setup(mgr manager.Manager) error {
	soon := wake.Within(2 * time.Second)
	return a.Pods.Watch(builder.ControllerManagedBy(mgr), soon).Named("audit").WithOptions(wake.Options(1)).
		Watches(&corev1.Service{}, wake.Always()).
		Watches(&corev1.Namespace{}, wake.Always()).
		Watches(&v1alpha1.Balancer{}, soon, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Complete(a)
}

// Reconcile is part of reconcile.Reconciler.
func (a *Auditor) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	began := a.Clock.Now()
	if began.Before(a.restsUntil) {
		return wake.At(a.restsUntil, nil)
	}
	defer func() { a.restsUntil = began.Add(min(restFactor*a.Clock.Since(began), longestRest)) }()
	var services corev1.ServiceList
	var namespaces corev1.NamespaceList
	for _, list := range []client.ObjectList{&services, &namespaces} {
		if err := a.Cached.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return reconcile.Result{}, fmt.Errorf("read the cache: %w", err)
		}
	}
	round := round{before: a.told, told: map[finding]time.Time{}, now: began}
	a.strategies.forget(round.now)
	survey, err := a.survey(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	for i := range services.Items {
		_, faults := a.Settings.Overrides(services.Items[i].Annotations)
		a.tellFaults(round, &services.Items[i], faults)
	}
	for i := range namespaces.Items {
		_, faults := a.Settings.ProtectsNamespace(namespaces.Items[i].Name, namespaces.Items[i].Labels)
		a.tellFaults(round, &namespaces.Items[i], faults)
	}
	for _, pod := range a.Pods.All() {
		_, faults := a.Settings.Proxy(pod.Labels, pod.Annotations)
		a.tellFaults(round, pod, faults)
	}
	unhooked := map[string]int{}
	for workload, pods := range survey.unhooked {
		unhooked[workload.String()] = len(pods)
		// One Event stands for the workload.
		first := slices.MinFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
		if round.due(first, string(v1alpha1.ReasonNoStopHook)) {
			a.Events.NoStopHook(first)
		}
	}
	a.told = round.told
	a.covered.Store(new(survey.covered()))
	a.Metrics.Unhooked(unhooked)
	if len(a.strategies.recreating) > 0 {
		return reconcile.Result{RequeueAfter: time.Minute}, nil
	}
	return reconcile.Result{RequeueAfter: strategyKept}, nil
}

func (a *Auditor) tellFaults(r round, object client.Object, faults []error) {
	for _, fault := range faults {
		if r.due(object, fault.Error()) {
			a.Events.InvalidMarks(object, faults)
			// One Event has them all: the recorder would merge a second into it, and lose its text.
			for _, other := range faults {
				r.told[finding{object.GetUID(), other.Error()}] = r.now
			}
			return
		}
	}
}

// round forgets the findings that it does not meet again.
type round struct {
	before, told map[finding]time.Time
	now          time.Time
}

func (r round) due(about client.Object, what string) bool {
	key := finding{about.GetUID(), what}
	due := r.now.Sub(r.before[key]) >= reminder
	if r.told[key] = r.before[key]; due {
		r.told[key] = r.now
	}
	return due
}
