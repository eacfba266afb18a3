package snapshot

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// The index of unfinished departures. Its other keys are namespaces.
const (
	unfinishedIndex = "unfinished"

	everyDeparture = "*"
	// commonDepartures can concern any node or pod: they are of a node, or hold a node's target.
	commonDepartures = "*node"
)

// evictedIndex has the departures, finished ones too, of the pods that someone asked to evict. Its keys are
// NAMESPACE/NAME.
const evictedIndex = "evicted"

func evictedKeys(o client.Object) []string {
	d := o.(*v1alpha1.Departure)
	if model.IsNode(d) || d.Cause(v1alpha1.CauseEviction) == nil {
		return nil
	}
	return []string{d.Spec.Subject.Namespace + "/" + d.Spec.Subject.Name}
}

func departureKeys(o client.Object) []string {
	d := o.(*v1alpha1.Departure)
	switch {
	case d.Finished():
		return nil
	case model.IsNode(d):
		return []string{everyDeparture, commonDepartures}
	case slices.ContainsFunc(d.Status.Targets, func(t v1alpha1.TargetStatus) bool { return !t.IsAddress() }):
		return []string{everyDeparture, commonDepartures, d.Spec.Subject.Namespace}
	}
	return []string{everyDeparture, d.Spec.Subject.Namespace}
}

func (o *Observer) departures(ctx context.Context, keys ...string) (found []v1alpha1.Departure, err error) {
	for _, key := range keys {
		var list v1alpha1.DepartureList
		err := o.Cached.List(ctx, &list, client.MatchingFields{unfinishedIndex: key}, client.UnsafeDisableDeepCopy)
		if err != nil {
			return nil, fmt.Errorf("list departures: %w", err)
		}
		found = merge(found, list.Items)
	}
	return found, nil
}

// merge prefers the later ones, and may change the earlier list.
func merge(earlier, later []v1alpha1.Departure) []v1alpha1.Departure {
	if len(earlier) == 0 {
		return later
	}
	names := make(map[string]bool, len(later))
	for i := range later {
		names[later[i].Name] = true
	}
	return append(slices.DeleteFunc(earlier, func(d v1alpha1.Departure) bool { return names[d.Name] }), later...)
}

// Unfinished returns the unfinished departures, from the cache.
func (o *Observer) Unfinished(ctx context.Context) ([]v1alpha1.Departure, error) {
	return o.departures(ctx, everyDeparture)
}

// UnfinishedIn returns those of the nodes, and at least those of a namespace's pods. An empty one means all.
func (o *Observer) UnfinishedIn(ctx context.Context, namespace string) ([]v1alpha1.Departure, error) {
	if namespace == "" {
		return o.Unfinished(ctx)
	}
	return o.departures(ctx, commonDepartures, namespace)
}

// DepartureOf returns an unfinished departure of a pod with that name, or nil.
func (o *Observer) DepartureOf(ctx context.Context, pod client.ObjectKey) (*v1alpha1.Departure, error) {
	departures, err := o.departures(ctx, pod.Namespace)
	for i := range departures {
		if departures[i].Spec.Subject.Name == pod.Name {
			return &departures[i], nil
		}
	}
	return nil, err
}

// EvictedBefore returns the latest departure in which an earlier pod of the same name was to be evicted, or nil.
func (o *Observer) EvictedBefore(ctx context.Context, pod *corev1.Pod) (latest *v1alpha1.Departure, err error) {
	var list v1alpha1.DepartureList
	named := client.MatchingFields{evictedIndex: pod.Namespace + "/" + pod.Name}
	if err := o.Cached.List(ctx, &list, named, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list departures: %w", err)
	}
	for i := range list.Items {
		d := &list.Items[i]
		if d.Spec.Subject.UID != pod.UID && (latest == nil || latest.CreationTimestamp.Before(&d.CreationTimestamp)) {
			latest = d
		}
	}
	return latest, nil
}

// Stored returns the unfinished departures, from the API server.
func (o *Observer) Stored(ctx context.Context) ([]v1alpha1.Departure, error) {
	const phase = "status.phase"
	unfinished := fields.AndSelectors(
		fields.OneTermNotEqualSelector(phase, string(v1alpha1.PhaseDone)),
		fields.OneTermNotEqualSelector(phase, string(v1alpha1.PhaseCancelled)),
	)
	var list v1alpha1.DepartureList
	err := o.Uncached.List(ctx, &list, client.MatchingFieldsSelector{Selector: unfinished})
	// Kubernetes 1.30 cannot select by a custom resource's field, and drops that from a CRD for good.
	if apierrors.IsBadRequest(err) {
		err = o.Uncached.List(ctx, &list)
	}
	if err != nil {
		return nil, fmt.Errorf("list departures: %w", err)
	}
	return slices.DeleteFunc(list.Items, func(d v1alpha1.Departure) bool { return d.Finished() }), nil
}

// RefreshDepartures replaces the snapshot's departures with those that are stored now, and adds what they concern.
func (o *Observer) RefreshDepartures(ctx context.Context, w *model.Snapshot) error {
	stored, err := o.Stored(ctx)
	if err != nil {
		return err
	}
	s, err := o.newScope(ctx, w)
	if err != nil {
		return err
	}
	OfDepartures(stored...)(s)
	setDepartures(w, stored)
	return s.finish()
}

// RefreshRollout adds the departures that one workload controller has caused, and that the cache has not shown yet.
// It asks the API server's own cache: a consistent list can cost as much as all departures, and one that is missed
// only has a pod wait that need not.
func (o *Observer) RefreshRollout(ctx context.Context, w *model.Snapshot, controller types.UID) error {
	var list v1alpha1.DepartureList
	if err := o.Uncached.List(ctx, &list, client.MatchingLabels{v1alpha1.ControllerLabel: string(controller)},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}); err != nil {
		return fmt.Errorf("list departures: %w", err)
	}
	setDepartures(w, merge(list.Items, w.Departures))
	return nil
}

// setDepartures keeps the finished and the observed ones from every decision.
func setDepartures(w *model.Snapshot, departures []v1alpha1.Departure) {
	w.Departures = slices.DeleteFunc(departures, func(d v1alpha1.Departure) bool {
		return d.Finished() || w.OnlyObserved(&d)
	})
}
