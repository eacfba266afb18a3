package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/wake"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/plan"
	"github.com/offramp-dev/offramp/internal/kube/marks"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/lb"
)

// DaemonPods selects by a label that only the DaemonSet controller sets.
func DaemonPods() labels.Selector {
	generation, _ := labels.NewRequirement("pod-template-generation", selection.Exists, nil)
	return labels.NewSelector().Add(*generation)
}

type servingReconciler struct {
	*snapshot.Observer
	daemons cache.Cache
	monitor *lb.Monitor
}

// SetupServing adds the servingReconciler to the manager.
// It has one queue key, since one read of a balancer concerns every node.
func SetupServing(mgr manager.Manager, observer *snapshot.Observer, daemons cache.Cache, monitor *lb.Monitor) error {
	return builder.ControllerManagedBy(mgr).Named("serving").WithOptions(wake.Options(1)).
		Watches(&corev1.Node{}, wake.Always(), builder.WithPredicates(wake.NodeChanged())).
		Watches(&v1alpha1.Balancer{}, wake.Always()).
		WatchesRawSource(source.Kind[client.Object](daemons, &corev1.Pod{}, wake.Always())).
		WatchesRawSource(
			wake.OnReading(monitor, func(context.Context, v1alpha1.BalancerRef) []reconcile.Request { return wake.OneKey() })).
		Complete(&servingReconciler{observer, daemons, monitor})
}

func (r *servingReconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	snap, err := r.Snapshot(ctx)
	var nodes corev1.NodeList
	if err = errors.Join(err, r.Cached.List(ctx, &nodes, client.UnsafeDisableDeepCopy)); err != nil {
		return reconcile.Result{}, err
	}
	snap.Read(r.monitor.Reading)
	view := snap.View()
	var again time.Time
	for i := range nodes.Items {
		node := &nodes.Items[i]
		fitness, fitnessErr := r.fitness(ctx, node)
		if err = errors.Join(err, fitnessErr); fitnessErr != nil {
			continue
		}
		verdict := plan.Serving(view, snap.Nodes[node.Name], fitness)
		again = model.Earliest(again, verdict.Wake)
		r.monitor.ReadAll(verdict.Reads)
		err = errors.Join(err, r.store(ctx, node, verdict))
	}
	return wake.At(again, err)
}

func (r *servingReconciler) fitness(ctx context.Context, node *corev1.Node) (fitness plan.Fitness, err error) {
	if ready := marks.Condition(node, corev1.NodeReady); ready.Status == corev1.ConditionTrue {
		fitness.ReadySince = ready.LastTransitionTime.Time
	}
	pods, err := snapshot.PodsOn(ctx, r.daemons, node.Name)
	for i := range pods {
		if pod := &pods[i]; !snapshot.HasCondition(pod, corev1.PodReady) && !snapshot.Stopped(pod) {
			fitness.UnreadyDaemons = append(fitness.UnreadyDaemons, pod.Namespace+"/"+pod.Name)
		}
	}
	slices.Sort(fitness.UnreadyDaemons)
	return fitness, err
}

// store patches the one condition, so that it cannot undo the kubelet's report.
func (r *servingReconciler) store(ctx context.Context, node *corev1.Node, verdict plan.ServingStatus) error {
	old := marks.Condition(node, v1alpha1.NodeServing)
	condition := corev1.NodeCondition{
		Type: v1alpha1.NodeServing, Status: corev1.ConditionFalse, Reason: string(verdict.Reason), Message: verdict.Message,
		LastTransitionTime: old.LastTransitionTime, LastHeartbeatTime: old.LastHeartbeatTime,
	}
	if verdict.Serves {
		condition.Status = corev1.ConditionTrue
	}
	if condition == old {
		return nil
	}
	if condition.LastHeartbeatTime = metav1.Now(); condition.Status != old.Status {
		condition.LastTransitionTime = condition.LastHeartbeatTime
	}
	if err := marks.StoreServing(ctx, r.Cached, node, &condition); err != nil {
		return fmt.Errorf("tell whether %s serves: %w", node.Name, err)
	}
	return nil
}
