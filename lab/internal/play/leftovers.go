package play

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
)

// Leftovers names whatever a departure has left behind. A node that is still cordoned may keep its own.
func (p *Play) Leftovers(ctx context.Context) error {
	s, err := p.look(ctx)
	if err != nil {
		return err
	}
	found := s.leftovers()
	for _, node := range s.nodes {
		id := p.InstanceID(node.Name)
		_, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]
		switch {
		case id == "":
		case p.Cloud.Terminated(id):
			found = append(found, node.Name+" is terminated, and its Node is still there")
		case p.Group.LifecycleState(id) == cloud.TerminatingWait:
			found = append(found, "a lifecycle hook still holds "+node.Name)
		case !node.Spec.Unschedulable && !excluded:
			for _, b := range p.CloudController.Balancers() {
				if !slices.Contains(b.Registered(), id) {
					found = append(found, fmt.Sprintf("%s is not registered with the balancer of %s", node.Name, b.Service))
				}
			}
		}
	}
	if len(found) > 0 {
		return errors.New(strings.Join(found, "; "))
	}
	return nil
}

func (s snapshot) leftovers() (found []string) {
	for _, d := range s.departures {
		standing := d.Spec.Subject.Kind == v1alpha1.SubjectNode && s.cordoned(d.Spec.Subject.Name) && d.Open()
		if !standing && (!d.Finished() || len(d.Finalizers) > 0) {
			found = append(found, fmt.Sprintf("the departure of %s is not over (%s: %s)", d.Spec.Subject.Name, d.Status.Phase, d.Status.Message))
		}
	}
	for _, node := range s.nodes {
		if marks := nodeMarks(&node); len(marks) > 0 && !node.Spec.Unschedulable {
			found = append(found, fmt.Sprintf("%s keeps %s", node.Name, strings.Join(marks, ", ")))
		}
	}
	for _, pod := range s.placeholders() {
		if !s.cordoned(pod.Spec.NodeName) {
			found = append(found, "a placeholder is left on "+pod.Spec.NodeName)
		}
	}
	for _, pod := range s.pods {
		marks := ourAnnotations(&pod.ObjectMeta)
		// No scenario sets a cost this low.
		if strings.HasPrefix(pod.Annotations[corev1.PodDeletionCost], "-21474836") {
			marks = append(marks, corev1.PodDeletionCost)
		}
		if len(marks) > 0 {
			found = append(found, fmt.Sprintf("pod %s keeps %s", pod.Name, strings.Join(marks, ", ")))
		}
	}
	return found
}

func nodeMarks(node *corev1.Node) []string {
	marks := ourAnnotations(&node.ObjectMeta)
	if node.Labels[corev1.LabelNodeExcludeBalancers] == v1alpha1.ExclusionValue {
		marks = append(marks, corev1.LabelNodeExcludeBalancers)
	}
	for _, taint := range node.Spec.Taints {
		if strings.Contains(taint.Key, "offramp") {
			marks = append(marks, taint.Key)
		}
	}
	return marks
}

func ourAnnotations(object *metav1.ObjectMeta) (keys []string) {
	for key := range object.Annotations {
		// That one is the operator's.
		if strings.Contains(key, "offramp") && key != v1alpha1.CordonAnnotation {
			keys = append(keys, key)
		}
	}
	return keys
}

func (p *Play) uncordonAll(ctx context.Context) error {
	s, err := p.look(ctx)
	for _, node := range s.nodes {
		if node.Spec.Unschedulable {
			err = errors.Join(err, p.Kube.Patch(ctx, &node, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"unschedulable": null}}`))))
		}
	}
	return err
}
