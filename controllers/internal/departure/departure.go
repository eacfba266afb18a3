// Package departure takes each Departure through its phases: it observes, lets
// plan decide, stores the decision, and only then acts on it.
package departure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/notify"
	"github.com/offramp-dev/offramp/controllers/internal/wake"
	"github.com/offramp-dev/offramp/internal/aws/autoscaling"
	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/internal/core/drain"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/plan"
	"github.com/offramp-dev/offramp/internal/core/route"
	"github.com/offramp-dev/offramp/internal/kube/placeholder"
	"github.com/offramp-dev/offramp/internal/kube/request"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/internal/status/metrics"
	"github.com/offramp-dev/offramp/lb"
)

// Reconciler is the only writer of a Departure's phase, and the only caller that changes AWS.
type Reconciler struct {
	*snapshot.Observer
	Departures   *request.Writer
	Monitor      *lb.Monitor
	Hooks        *autoscaling.Hooks
	Placeholders placeholder.Keeper
	Events       notify.Events
	Webhook      *notify.Webhook
	Metrics      *metrics.Metrics

	policies networkPolicies
}

// scene is one departure's snapshot. Its own objects are read uncached, so that
// no step is taken on a state from before our last write.
type scene struct {
	departure *v1alpha1.Departure
	snap      model.Snapshot
	node      *corev1.Node
	pod       *corev1.Pod
	witness   *v1alpha1.Witness
}

// Reconcile takes one step.
func (r *Reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	d := &v1alpha1.Departure{}
	if err := r.Cached.Get(ctx, req.NamespacedName, d); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if d.Finished() && !controllerutil.ContainsFinalizer(d, v1alpha1.Finalizer) {
		// The cache may have shown its placeholder or its Witness late.
		witness, err := r.witnessOf(ctx, d)
		return wake.At(time.Time{},
			errors.Join(err, r.Placeholders.LetGo(ctx, d), r.keepWitness(ctx, scene{departure: d, witness: witness}, nil)))
	}
	snap, err := r.Snapshot(ctx, snapshot.OfDepartures(*d))
	if err != nil {
		return reconcile.Result{}, err
	}
	if until := plan.YieldsUntil(&snap, d); snap.Now.Before(until) {
		return wake.At(until, nil)
	}
	d = &v1alpha1.Departure{}
	if err := r.Uncached.Get(ctx, req.NamespacedName, d); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if d.Open() && controllerutil.AddFinalizer(d, v1alpha1.Finalizer) {
		return wake.At(time.Time{}, r.Cached.Update(ctx, d))
	}
	s, err := r.observe(ctx, snap, d)
	if err != nil {
		return reconcile.Result{}, err
	}
	if d.Finished() {
		return wake.At(r.tidy(ctx, s))
	}
	step := plan.Next(s.snap, d, r.instance(ctx, s))
	if err := r.store(ctx, d, step); err != nil {
		return wake.At(time.Time{}, client.IgnoreNotFound(err))
	}
	return wake.At(step.Wake, errors.Join(r.act(ctx, s, step), r.keepWitness(ctx, s, step.Watches)))
}

func (r *Reconciler) observe(ctx context.Context, cached model.Snapshot, d *v1alpha1.Departure) (s scene, err error) {
	s.departure, s.snap = d, cached
	if plan.NeedsCurrent(d) {
		if err := r.RefreshDepartures(ctx, &s.snap); err != nil {
			return s, err
		}
	}
	others := slices.DeleteFunc(s.snap.Departures, func(other v1alpha1.Departure) bool { return other.Name == d.Name })
	s.snap.Departures = append(others, *d)

	subject, nodeName := d.Spec.Subject, NodeName(d)
	if subject.Kind == v1alpha1.SubjectPod {
		if s.pod, err = r.RefreshPod(ctx, &s.snap, client.ObjectKey{Namespace: subject.Namespace, Name: subject.Name},
			subject.UID); err != nil {
			return s, fmt.Errorf("read pod %s: %w", subject.Name, err)
		}
		if s.pod != nil {
			nodeName = s.pod.Spec.NodeName
			r.noteSurplus(ctx, s)
			r.noteIsolable(ctx, s)
		}
	}
	if s.node, err = r.node(ctx, &s, nodeName); err != nil {
		return s, fmt.Errorf("read node %s: %w", nodeName, err)
	}
	if s.witness, err = r.witnessOf(ctx, d); s.witness != nil && metav1.IsControlledBy(s.witness, d) {
		s.snap.Witnessed = s.witness.Status
	}
	s.snap.Read(r.Monitor.Reading)
	s.snap.Now = r.Clock.Now()
	return s, err
}

// node comes from the cache for a pod that leaves only by its address. No decision then rests on a mark of the Node,
// and a stale one only makes a write to it conflict. The last step, which must leave no mark behind, reads it anew.
func (r *Reconciler) node(ctx context.Context, s *scene, name string) (*corev1.Node, error) {
	d, node := s.departure, &corev1.Node{}
	v := s.snap.ViewOf(d)
	byAddress := v.IsPod && !d.Finished() && !route.For(v, v.Subject).Any(route.Route.ThroughNode) &&
		!slices.ContainsFunc(d.Status.Targets, func(t v1alpha1.TargetStatus) bool { return !t.IsAddress() })
	if byAddress && r.Cached.Get(ctx, client.ObjectKey{Name: name}, node, client.UnsafeDisableDeepCopy) == nil {
		return node, nil
	}
	return r.RefreshNode(ctx, &s.snap, name)
}

// NodeName returns the node that a departure concerns. For a pod it is known after the first step.
func NodeName(d *v1alpha1.Departure) string {
	if d.Spec.Subject.Kind == v1alpha1.SubjectNode {
		return d.Spec.Subject.Name
	}
	return d.Status.NodeName
}

func (r *Reconciler) instance(ctx context.Context, s scene) drain.Instance {
	var instance drain.Instance
	if !model.Evicts(s.departure) || s.snap.OnlyObserved(s.departure) {
		return instance
	}
	var err error
	if instance.Replacements, err = listReplacements(ctx, r.Uncached, drain.Awaited(s.departure)); err != nil {
		log.FromContext(ctx).Error(err, "Cannot tell whether the node's pods are Ready elsewhere")
	}
	if s.node == nil || s.node.UID != s.departure.Spec.Subject.UID {
		return instance
	}
	if action, held := r.Hooks.Action(notice.InstanceID(s.node.Spec.ProviderID)); held && !action.Launch {
		// The wait began at most one poll before we saw it.
		end := action.SeenAt.Add(action.GlobalTimeout - r.Settings.AutoScaling.PollInterval)
		instance.Hook = &v1alpha1.LifecycleHook{
			Group: action.Group, Name: action.Hook, Cause: action.Cause, HardDeadline: metav1.NewTime(end),
			GroupAtZero: r.Hooks.AtZero(action.Group),
		}
	}
	instance.Pods, instance.Ended, instance.PodsErr = podsToMove(ctx, r.Observer, &s.snap, s.node.Name)
	return instance
}

// store tells of a transition only once it is stored.
func (r *Reconciler) store(ctx context.Context, d *v1alpha1.Departure, step plan.Step) error {
	if equality.Semantic.DeepEqual(d.Status, step.Status) {
		return nil
	}
	before := d.Status
	d.Status = step.Status
	if err := r.Cached.Status().Update(ctx, d); err != nil {
		return fmt.Errorf("store the status of %s: %w", d.Name, err)
	}
	for _, moment := range step.News {
		log.FromContext(ctx).Info("Departure moved on", "subject", d.Spec.Subject.Name, "phase", d.Status.Phase, "reason",
			moment.Reason, "message", moment.Message)
		r.Events.Moment(d, moment)
	}
	r.Metrics.Moved(before, d)
	r.Webhook.Moved(before, d)
	return nil
}

// act never lets one failing effect keep a hold from ending.
func (r *Reconciler) act(ctx context.Context, s scene, step plan.Step) error {
	if step.Status.Exposure != nil {
		r.Monitor.ReadAll(step.Reads)
		return nil
	}
	// Without the label the cloud controller would register the node again, and
	// without the note a lost Departure would leave it out for good.
	nodeErr := r.markNode(ctx, s, step.Marks)
	if nodeErr == nil {
		for _, target := range step.Deregister {
			r.Monitor.DeregisterWithin(target, step.BatchWindow)
		}
	}
	for _, target := range step.Recall {
		r.Monitor.Recall(target)
	}
	for _, target := range step.Register {
		r.Monitor.Register(target)
	}
	// After the writes, so that no poll goes ahead of them.
	r.Monitor.ReadAll(step.Reads)
	err := errors.Join(nodeErr, r.markPod(ctx, s, step.Marks), r.keepPlaceholder(ctx, s, step.Marks.Placeholder))
	if step.CompleteHook {
		err = errors.Join(err, r.completeHook(ctx, s.departure))
	}
	if nodeErr == nil {
		taken, evictErr := evictPods(ctx, r.Cached, step.Evict)
		err = errors.Join(err, evictErr, r.store(ctx, s.departure,
			plan.Step{Status: drain.RecordEvictions(s.departure, taken, r.Clock.Now())}), r.requestDepartures(ctx, step))
	}
	if step.Delete {
		err = errors.Join(err, r.deletePod(ctx, s.pod))
	}
	return err
}

func (r *Reconciler) completeHook(ctx context.Context, d *v1alpha1.Departure) error {
	hook := d.Status.Hook
	// Past the global timeout nothing is left to complete, whatever AWS answers.
	err := r.Hooks.Complete(ctx, autoscaling.Action{InstanceID: d.Status.InstanceID, Group: hook.Group, Hook: hook.Name})
	if err != nil && r.Clock.Now().Before(hook.HardDeadline.Time) {
		return err
	}
	return r.store(ctx, d, plan.HookCompleted(d, r.Clock.Now()))
}

// tidy removes a finished departure's last marks, and then its finalizer.
func (r *Reconciler) tidy(ctx context.Context, s scene) (time.Time, error) {
	d := s.departure
	if d.Status.Exposure != nil {
		return time.Time{}, r.letGo(ctx, d)
	}
	if until, ok := plan.HandOver(&s.snap, d); ok {
		if sole, err := r.Placeholders.Sole(ctx, d); sole || err != nil {
			return until, err
		}
	}
	marks := plan.Leftovers()
	if err := errors.Join(r.markNode(ctx, s, marks), r.markPod(ctx, s, marks),
		r.keepPlaceholder(ctx, s, marks.Placeholder)); err != nil {
		return time.Time{}, err
	}
	return time.Time{}, r.letGo(ctx, d)
}

func (r *Reconciler) letGo(ctx context.Context, d *v1alpha1.Departure) error {
	if !controllerutil.RemoveFinalizer(d, v1alpha1.Finalizer) {
		return nil
	}
	return client.IgnoreNotFound(r.Cached.Update(ctx, d))
}
