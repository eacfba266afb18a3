// Package cause turns signals into causes in a Departure's spec, and withdraws
// them again. Each signal has a file of its own. The webhooks add the causes
// that only an admission request shows.
package cause

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/notify"
	"github.com/offramp-dev/offramp/controllers/internal/observe"
	"github.com/offramp-dev/offramp/controllers/internal/wake"
	"github.com/offramp-dev/offramp/internal/fleet"
	"github.com/offramp-dev/offramp/internal/request"
)

const workers = 4

// Signals has what every signal needs.
type Signals struct {
	*observe.Observer
	Desk   *request.Desk
	Hooks  *fleet.Hooks
	Events notify.Events
}

// Setup adds every signal to the manager.
func (s *Signals) Setup(mgr manager.Manager) error {
	err := builder.ControllerManagedBy(mgr).Named("cordon").WithOptions(wake.Options(workers)).
		For(&corev1.Node{}, builder.WithPredicates(wake.NodeChanged())).
		Watches(&v1alpha1.Departure{}, toSubject(v1alpha1.SubjectNode)).
		Complete(reconcile.Func(s.cordon))
	if err != nil {
		return err
	}
	err = s.Pods.Watch(builder.ControllerManagedBy(mgr), &handler.EnqueueRequestForObject{}).Named("termination").WithOptions(wake.Options(workers)).
		Watches(&v1alpha1.Departure{}, toSubject(v1alpha1.SubjectPod)).
		Complete(reconcile.Func(s.termination))
	if err != nil || !s.Settings.AutoScaling.Enabled {
		return err
	}
	return mgr.Add(newHookPoller(s))
}

func toSubject(kind v1alpha1.SubjectKind) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
		subject := o.(*v1alpha1.Departure).Spec.Subject
		if subject.Kind != kind {
			return nil
		}
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: subject.Namespace, Name: subject.Name}}}
	})
}
