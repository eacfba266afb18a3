// Package health tells people what keeps offramp from doing as they expect.
package health

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/notify"
	"github.com/offramp-dev/offramp/controllers/internal/wake"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/internal/kube/stophook"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/internal/status/metrics"
)

// reminder is how long the API server keeps an Event.
const reminder = time.Hour

// Auditor looks at everything at once, and tells of each finding once in a reminder's time.
type Auditor struct {
	*snapshot.Observer
	Events  notify.Events
	Metrics *metrics.Metrics

	told     map[finding]time.Time
	unhooked atomic.Int64
}

// UnhookedPods is the count at the last look.
func (a *Auditor) UnhookedPods() int { return int(a.unhooked.Load()) }

type finding struct {
	about types.UID
	what  string
}

// Setup adds the auditor to the manager.
func (a *Auditor) Setup(mgr manager.Manager) error {
	return a.Pods.Watch(builder.ControllerManagedBy(mgr), wake.Always()).Named("audit").WithOptions(wake.Options(1)).
		Watches(&corev1.Service{}, wake.Always()).
		Watches(&v1alpha1.Balancer{}, wake.Always()).
		Complete(a)
}

// Reconcile is part of reconcile.Reconciler.
func (a *Auditor) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	snap, err := a.Snapshot(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	pods, err := a.Pods.List(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	var services corev1.ServiceList
	if err := a.Cached.List(ctx, &services, client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, fmt.Errorf("list Services: %w", err)
	}

	round := round{before: a.told, told: map[finding]time.Time{}, now: snap.Now}
	for i := range services.Items {
		_, faults := a.Settings.Overrides(services.Items[i].Annotations)
		a.tellFaults(round, &services.Items[i], faults)
	}
	unhooked := 0
	for _, pod := range pods {
		proxy, faults := a.Settings.Proxy(pod.Labels, pod.Annotations)
		a.tellFaults(round, pod, faults)
		if !gate.Holds(&snap, snap.Pods[pod.UID]) || stophook.Waits(pod, proxy) {
			continue
		}
		unhooked++
		if proxy.Hook != settings.HookNone && round.due(pod, string(v1alpha1.ReasonNoStopHook)) {
			a.Events.NoStopHook(pod, stophook.Fits(pod, proxy))
		}
	}
	a.told = round.told
	a.unhooked.Store(int64(unhooked))
	a.Metrics.Unhooked(unhooked)
	return reconcile.Result{RequeueAfter: reminder / 4}, nil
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
