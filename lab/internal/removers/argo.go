package removers

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

const (
	argoHash              = "rollouts-pod-template-hash"
	defaultScaleDownDelay = 30
)

var rolloutKind = kind{"argoproj.io", "v1alpha1", "Rollout", "rollouts"}

// rollout has what the lab reads of one.
type rollout struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Replicas int32                  `json:"replicas"`
		Selector metav1.LabelSelector   `json:"selector"`
		Template corev1.PodTemplateSpec `json:"template"`
		Strategy struct {
			Canary struct {
				Steps []struct {
					SetWeight int32 `json:"setWeight"`
					Pause     struct {
						Duration metav1.Duration `json:"duration"`
					} `json:"pause"`
				} `json:"steps"`
			} `json:"canary"`
			BlueGreen struct {
				ActiveService         string `json:"activeService"`
				ScaleDownDelaySeconds int    `json:"scaleDownDelaySeconds"`
			} `json:"blueGreen"`
		} `json:"strategy"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration string `json:"observedGeneration"`
		Phase              string `json:"phase"`
		Message            string `json:"message"`
		Replicas           int32  `json:"replicas"`
	} `json:"status"`
}

// Argo does one rollout as Argo Rollouts does with no traffic router: a canary with steps, or a blue-green switch.
func (r Removers) Argo(ctx context.Context, name string) error {
	wanted, err := read[rollout](ctx, r.Kube, rolloutKind.object(metav1.NamespaceDefault, name))
	if err != nil {
		return err
	}
	var sets appsv1.ReplicaSetList
	if err := r.Kube.List(ctx, &sets, client.InNamespace(wanted.Namespace), client.MatchingLabels(wanted.Spec.Selector.MatchLabels)); err != nil {
		return err
	}
	u := &update{kube: r.Kube, rollout: &wanted, next: wanted.replicaSet()}
	if i := slices.IndexFunc(sets.Items, func(set appsv1.ReplicaSet) bool { return *set.Spec.Replicas > 0 }); i >= 0 {
		u.stable = &sets.Items[i]
	}
	if err := r.Kube.Create(ctx, u.next); err != nil {
		return err
	}
	switch {
	case wanted.Spec.Strategy.BlueGreen.ActiveService != "":
		return u.blueGreen(ctx)
	case u.stable == nil:
		return u.scale(ctx, u.next, wanted.Spec.Replicas)
	}
	return u.canary(ctx)
}

func (r *rollout) replicaSet() *appsv1.ReplicaSet {
	sum, template, selector := sha256.Sum256([]byte(r.Spec.Template.String())), r.Spec.Template.DeepCopy(), maps.Clone(r.Spec.Selector.MatchLabels)
	hash := fmt.Sprintf("%x", sum[:5])
	template.Labels[argoHash], selector[argoHash] = hash, hash
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: r.Namespace, Name: r.Name + "-" + hash, Labels: template.Labels,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(r, r.GroupVersionKind())},
		},
		Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: selector}, Template: *template},
	}
}

// update takes a Rollout from one ReplicaSet to the next. The first has no stable one.
type update struct {
	kube client.Client
	*rollout
	stable, next *appsv1.ReplicaSet
}

func (u *update) blueGreen(ctx context.Context) error {
	strategy := u.Spec.Strategy.BlueGreen
	if err := u.scale(ctx, u.next, u.Spec.Replicas); err != nil {
		return err
	}
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: u.Namespace, Name: strategy.ActiveService}}
	if err := u.patch(ctx, service, `{"selector": {%q: %q}}`, argoHash, u.next.Labels[argoHash]); err != nil || u.stable == nil {
		return err
	}
	if err := sandbox.Sleep(ctx, time.Duration(cmp.Or(strategy.ScaleDownDelaySeconds, defaultScaleDownDelay))*time.Second); err != nil {
		return err
	}
	return u.scale(ctx, u.stable, 0)
}

func (u *update) canary(ctx context.Context) error {
	for _, step := range u.Spec.Strategy.Canary.Steps {
		if err := errors.Join(u.shift(ctx, step.SetWeight), sandbox.Sleep(ctx, step.Pause.Duration.Duration)); err != nil {
			return err
		}
	}
	return u.shift(ctx, 100)
}

// shift gives the new ReplicaSet a share of the pods, one at a time: up to 3 replicas, that is what the default surge allows.
func (u *update) shift(ctx context.Context, weight int32) error {
	for all := u.Spec.Replicas; *u.next.Spec.Replicas*100 < all*weight; {
		if err := u.scale(ctx, u.next, *u.next.Spec.Replicas+1); err != nil {
			return err
		}
		if err := u.scale(ctx, u.stable, all-*u.next.Spec.Replicas); err != nil {
			return err
		}
	}
	return nil
}

// scale returns once the ReplicaSet has just so many pods, and they are available.
func (u *update) scale(ctx context.Context, set *appsv1.ReplicaSet, replicas int32) error {
	if err := u.patch(ctx, set, `{"replicas": %d}`, replicas); err != nil {
		return err
	}
	return sandbox.Eventually(ctx, longest, func(ctx context.Context) error {
		var now appsv1.ReplicaSet
		err := u.kube.Get(ctx, client.ObjectKeyFromObject(set), &now)
		if err == nil && (now.Status.Replicas != replicas || now.Status.AvailableReplicas != replicas) {
			return fmt.Errorf("ReplicaSet %s has %d pods, and %d available", set.Name, now.Status.Replicas, now.Status.AvailableReplicas)
		}
		return err
	})
}

func (u *update) patch(ctx context.Context, object client.Object, spec string, args ...any) error {
	return u.kube.Patch(ctx, object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": `+spec+`}`, args...)))
}
