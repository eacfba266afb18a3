package snapshot

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/internal/core/model"
)

// namespace is what its pods have in common.
type namespace struct {
	protected bool
	budgets   []budget
}

type budget struct {
	model.Budget
	uid      types.UID
	selector labels.Selector
}

func (n *namespace) covering(pod *corev1.Pod) (budgets []types.UID) {
	for _, b := range n.budgets {
		if b.selector.Matches(labels.Set(pod.Labels)) {
			budgets = append(budgets, b.uid)
		}
	}
	return budgets
}

func (o *Observer) namespace(ctx context.Context, name string) (*namespace, error) {
	if !o.Settings.Covers(name) {
		return &namespace{}, nil
	}
	var object corev1.Namespace
	err := o.Cached.Get(ctx, client.ObjectKey{Name: name}, &object, client.UnsafeDisableDeepCopy)
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("read namespace %s: %w", name, err)
	}
	in := &namespace{}
	in.protected, _ = o.Settings.ProtectsNamespace(name, object.Labels)
	in.budgets, err = o.readBudgets(ctx, name)
	return in, err
}

func (o *Observer) readBudgets(ctx context.Context, namespace string) ([]budget, error) {
	var list policyv1.PodDisruptionBudgetList
	if err := o.Cached.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list PodDisruptionBudgets: %w", err)
	}
	return budgetsOf(list.Items), nil
}

func budgetsOf(all []policyv1.PodDisruptionBudget) (budgets []budget) {
	for i := range all {
		pdb := &all[i]
		// The API server, too, takes a selector that it cannot read to match nothing.
		if selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector); err == nil {
			found := model.Budget{Name: pdb.Namespace + "/" + pdb.Name, Allowed: int(pdb.Status.DisruptionsAllowed)}
			budgets = append(budgets, budget{found, pdb.UID, selector})
		}
	}
	return budgets
}
