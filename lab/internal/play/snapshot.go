package play

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// snapshot is the cluster, read from the API server.
type snapshot struct {
	nodes      []corev1.Node
	pods       []corev1.Pod
	departures []v1alpha1.Departure
}

func (p *Play) look(ctx context.Context) (snapshot, error) {
	var (
		nodes      corev1.NodeList
		pods       corev1.PodList
		departures v1alpha1.DepartureList
	)
	err := errors.Join(p.Kube.List(ctx, &nodes), p.Kube.List(ctx, &pods))
	if p.HasCRDs() {
		err = errors.Join(err, p.Kube.List(ctx, &departures))
	}
	return snapshot{nodes.Items, pods.Items, departures.Items}, err
}

func (s snapshot) podsWith(wanted client.MatchingLabels) []corev1.Pod {
	selector := labels.SelectorFromSet(labels.Set(wanted))
	return slices.DeleteFunc(slices.Clone(s.pods), func(pod corev1.Pod) bool { return !selector.Matches(labels.Set(pod.Labels)) })
}

func (s snapshot) placeholders() []corev1.Pod {
	return s.podsWith(client.MatchingLabels{v1alpha1.PlaceholderLabel: "true"})
}

func (s snapshot) cordoned(name string) bool {
	return slices.ContainsFunc(s.nodes, func(n corev1.Node) bool { return n.Name == name && n.Spec.Unschedulable })
}
