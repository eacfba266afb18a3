package balancer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/wake"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/lb"
)

// publisher keeps each balancer read while nothing is due, and stores what has changed.
type publisher struct {
	*snapshot.Observer
	monitor *lb.Monitor
	began   time.Time
}

func (r *publisher) setup(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).For(&v1alpha1.Balancer{}).WithOptions(wake.Options(2)).
		WatchesRawSource(wake.AfterReading(r.monitor, r.named)).
		Complete(r)
}

func (r *publisher) named(
	ctx context.Context, ref v1alpha1.BalancerRef,
) (requests []reconcile.Request, delay time.Duration) {
	named, err := r.Balancers(ctx, ref.ID)
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot tell which Balancers a read concerns")
	}
	for _, b := range named {
		if b.Spec.BalancerRef == ref {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKey{Name: b.Name}})
			delay = storeDelay(r.Settings.AWS.IdleInterval, len(b.Status.Members))
		}
	}
	return requests, delay
}

func (r *publisher) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	b := &v1alpha1.Balancer{}
	if err := r.Cached.Get(ctx, request.NamespacedName, b, client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if matters, err := r.matters(ctx, b.Spec); !matters {
		return wake.At(r.Clock.Now().Add(r.Settings.AWS.IdleInterval), err)
	}
	reading := r.monitor.Reading(b.Spec.BalancerRef)
	status := statusOf(b.Status, reading)
	next, err := r.nextRead(ctx, b.Spec, status, reading.At)
	if err != nil {
		return reconcile.Result{}, err
	}
	r.monitor.ReadAt(b.Spec.BalancerRef, next)
	same := func(a, b v1alpha1.Member) bool {
		return a.Target == b.Target && a.Health == b.Health && a.Shifted == b.Shifted && a.Since.Equal(&b.Since)
	}
	if slices.EqualFunc(b.Status.Members, status.Members, same) &&
		equality.Semantic.DeepEqual(b.Status.Conditions, status.Conditions) {
		return reconcile.Result{}, nil
	}
	// The reply is decoded into it, and the cache shares its parts.
	b.Status = status
	b = b.DeepCopy()
	return wake.At(time.Time{}, client.IgnoreNotFound(r.Cached.Status().Update(ctx, b)))
}

// matters reports whether a node or a protected pod can be among a balancer's targets. No read is spent on any other.
func (r *publisher) matters(ctx context.Context, spec v1alpha1.BalancerSpec) (bool, error) {
	if spec.TargetType != v1alpha1.TargetTypeIP {
		return spec.TargetType == v1alpha1.TargetTypeInstance, nil
	}
	return r.Protects(ctx, spec.Service.UID)
}

func (r *publisher) nextRead(
	ctx context.Context, spec v1alpha1.BalancerSpec, status v1alpha1.BalancerStatus, last time.Time,
) (time.Time, error) {
	idle := r.Settings.AWS.IdleInterval
	if spec.TargetType != v1alpha1.TargetTypeIP {
		departures, err := r.Unfinished(ctx)
		return last.Add(readInterval(idle, len(status.Members), len(departures))), err
	}
	departures, err := r.UnfinishedIn(ctx, spec.Service.Namespace)
	groups, countErr := r.AddressGroups(ctx)
	named := func(d v1alpha1.Departure) bool { return len(model.ProgressOf(&d).In(spec.BalancerRef)) > 0 }
	if !settled(status) || slices.ContainsFunc(departures, named) {
		return last.Add(idle), err
	}
	return nextTurn(spec.ID, cmp.Or(last, r.began), idle, groups, groupsPerRead), errors.Join(err, countErr)
}

// settled reports whether a target group's members, as last read, are its Service's pods and are not changing.
func settled(status v1alpha1.BalancerStatus) bool {
	pods := sets.New[string]()
	for _, pod := range status.Pods {
		pods.Insert(pod.Address)
	}
	return len(status.Members) > 0 && len(status.Members) >= pods.Len() &&
		!slices.ContainsFunc(status.Members, func(m v1alpha1.Member) bool {
			return m.Health == v1alpha1.HealthInitial || m.Health == v1alpha1.HealthDraining && pods.Has(m.ID)
		})
}

// statusOf keeps the last members through a failed read, and through a new leader's start.
func statusOf(stored v1alpha1.BalancerStatus, reading model.Reading) v1alpha1.BalancerStatus {
	status := stored
	status.Conditions = slices.Clone(stored.Conditions)
	observed := metav1.Condition{Type: v1alpha1.ConditionObserved, Status: metav1.ConditionFalse}
	switch {
	case reading.Err != nil:
		observed.Reason, observed.Message = string(v1alpha1.ReasonBalancerUnreadable), fmt.Sprintf("%.1000s", reading.Err)
	case reading.At.IsZero():
		return status
	case reading.Missing:
		observed.Reason, observed.Message = string(v1alpha1.ReasonBalancerNotFound),
			"AWS says that the balancer does not exist."
	default:
		observed.Status, observed.Reason = metav1.ConditionTrue, v1alpha1.ConditionObserved
	}
	meta.SetStatusCondition(&status.Conditions, observed)
	if reading.At.IsZero() {
		return status
	}

	healthySince := map[v1alpha1.Target]time.Time{}
	for _, member := range stored.Members {
		if member.Health == v1alpha1.HealthHealthy {
			healthySince[member.Target] = member.Since.Time
		}
	}
	status.Healthy, status.Members = 0, make([]v1alpha1.Member, 0, len(reading.Members))
	for target, member := range reading.Members {
		if member.Health == v1alpha1.HealthHealthy {
			status.Healthy++
			// A new leader sees every target for the first time.
			member.Since = cmp.Or(healthySince[target], member.Since)
		}
		if member.Health != v1alpha1.HealthGone {
			status.Members = append(status.Members, v1alpha1.Member{
				Target: target, Health: member.Health, Shifted: member.Shifted,
				Since: metav1.NewTime(member.Since.Truncate(time.Second)),
			})
		}
	}
	slices.SortFunc(status.Members, func(a, b v1alpha1.Member) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Port, b.Port))
	})
	return status
}
