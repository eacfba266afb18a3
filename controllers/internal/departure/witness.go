package departure

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// witnessOf returns a departure's Witness from the cache, or nil. It must not be changed.
func (r *Reconciler) witnessOf(ctx context.Context, d *v1alpha1.Departure) (*v1alpha1.Witness, error) {
	if !r.Settings.Witness {
		return nil, nil
	}
	w := &v1alpha1.Witness{}
	if err := r.Cached.Get(ctx, client.ObjectKey{Name: d.Name}, w, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return w, nil
}

// keepWitness writes only the spec, and with no version, so that it never races with the agent's reports.
func (r *Reconciler) keepWitness(ctx context.Context, s scene, watches []v1alpha1.Watch) (err error) {
	d, stored := s.departure, s.witness
	spec := v1alpha1.WitnessSpec{NodeName: d.Status.NodeName, Watches: watches}
	switch {
	case stored == nil && len(watches) == 0:
	case stored == nil:
		owner := metav1.OwnerReference{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: "Departure", Name: d.Name, UID: d.UID, Controller: new(true),
		}
		err = client.IgnoreAlreadyExists(r.Cached.Create(ctx, &v1alpha1.Witness{Spec: spec, ObjectMeta: metav1.ObjectMeta{
			Name: d.Name, OwnerReferences: []metav1.OwnerReference{owner},
			Labels: map[string]string{v1alpha1.WitnessNodeLabel: v1alpha1.WitnessNode(spec.NodeName)},
		}}))
	case len(watches) == 0, !metav1.IsControlledBy(stored, d):
		err = r.Cached.Delete(ctx, stored.DeepCopy(), client.Preconditions{UID: &stored.UID})
	case !equality.Semantic.DeepEqual(stored.Spec, spec):
		next := stored.DeepCopy()
		next.Spec = spec
		err = r.Cached.Patch(ctx, next, client.MergeFrom(stored))
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("keep the Witness of %s: %w", d.Name, err)
	}
	return nil
}
