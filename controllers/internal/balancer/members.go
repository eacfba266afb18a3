package balancer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
}

func (r *publisher) setup(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).For(&v1alpha1.Balancer{}).WithOptions(wake.Options(2)).
		WatchesRawSource(wake.AfterReading(r.monitor, r.named)).
		Complete(r)
}

func (r *publisher) named(
	ctx context.Context, ref v1alpha1.BalancerRef,
) (requests []reconcile.Request, delay time.Duration) {
	var list v1alpha1.BalancerList
	if err := r.Cached.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "Cannot list Balancers")
	}
	for _, b := range list.Items {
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
	unfinished, err := r.Unfinished(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	r.monitor.ReadAt(
		b.Spec.BalancerRef, reading.At.Add(readInterval(r.Settings.AWS.IdleInterval, len(status.Members), len(unfinished))))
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

// matters reports whether a node or an ingress pod can be among a balancer's targets. No call is spent on any other.
func (r *publisher) matters(ctx context.Context, spec v1alpha1.BalancerSpec) (bool, error) {
	if spec.TargetType != v1alpha1.TargetTypeIP {
		return spec.TargetType == v1alpha1.TargetTypeInstance, nil
	}
	service := &corev1.Service{}
	if err := r.Cached.Get(ctx, client.ObjectKey{Namespace: spec.Service.Namespace, Name: spec.Service.Name},
		service); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return leadsToIngress(ctx, r.Observer, service)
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
