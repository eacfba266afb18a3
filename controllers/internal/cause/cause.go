// Package cause turns signals into causes in a Departure's spec, and withdraws
// them again. Each signal has a file of its own. The webhooks add the causes
// that only an admission request shows.
package cause

import (
	"context"
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/notify"
	"github.com/offramp-dev/offramp/controllers/internal/wake"
	"github.com/offramp-dev/offramp/internal/aws/autoscaling"
	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/internal/kube/request"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/internal/status/metrics"
	"github.com/offramp-dev/offramp/lb"
)

const workers = 4

// Signals has what every signal needs.
type Signals struct {
	*snapshot.Observer
	Departures *request.Writer
	Hooks      *autoscaling.Hooks
	Monitor    *lb.Monitor
	// Queue is nil where there is none.
	Queue *notice.Queue
	// PollHooks lists the instances that our lifecycle hook holds, ahead of the next poll.
	PollHooks func(context.Context) error
	Events    notify.Events
	Metrics   *metrics.Metrics

	pacing sync.Mutex
}

// Setup adds every signal to the manager.
func (s *Signals) Setup(mgr manager.Manager) error {
	for name, reconciler := range map[string]reconcile.Func{"cordon": s.cordon, "signs": s.signs} {
		err := builder.ControllerManagedBy(mgr).Named(name).WithOptions(wake.Options(workers)).
			For(&corev1.Node{}, builder.WithPredicates(wake.NodeChanged())).
			Watches(&v1alpha1.Departure{}, toSubject(v1alpha1.SubjectNode)).
			Complete(reconciler)
		if err != nil {
			return err
		}
	}
	err := s.Pods.Watch(builder.ControllerManagedBy(mgr),
		&handler.EnqueueRequestForObject{}).Named("termination").WithOptions(wake.Options(workers)).
		Watches(&v1alpha1.Departure{}, toSubject(v1alpha1.SubjectPod)).
		Watches(&corev1.Node{}, handler.EnqueueRequestsFromMapFunc(s.podsOfNode), builder.WithPredicates(wake.NodeChanged())).
		Complete(reconcile.Func(s.termination))
	if !s.Settings.EnforcesNodes() {
		return errors.Join(err, s.watchForGoneInstances(mgr))
	}
	if s.Settings.LeaderElection.Enabled {
		err = errors.Join(err, mgr.Add(caretaker{s}))
	}
	if s.Queue != nil {
		err = errors.Join(err, mgr.Add(newListener(s)))
	}
	return err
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
