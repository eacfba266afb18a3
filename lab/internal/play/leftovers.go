package play

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

// Leftovers names whatever a departure has left behind. A node that is still cordoned may keep its own.
func (p *Play) Leftovers(ctx context.Context) error {
	s, err := p.look(ctx)
	if err != nil {
		return err
	}
	found, routes := s.leftovers(), p.Routes()
	for _, route := range routes {
		if route.ByAddress() {
			found = append(found, p.addressLeftovers(s, route)...)
		}
	}
	for _, node := range s.nodes {
		id := p.InstanceID(node.Name)
		_, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]
		switch {
		case id == "":
		case p.Cloud.Terminated(id):
			found = append(found, node.Name+" is terminated, and its Node is still there")
		case p.Group.LifecycleState(id) == cloud.Terminating:
			found = append(found, node.Name+" is still being terminated")
		case p.Group.Holds(stage.DrainerHook, id):
		case strings.HasSuffix(p.Group.LifecycleState(id), ":Wait"):
			found = append(found, "a lifecycle hook still holds "+node.Name)
		case !node.Spec.Unschedulable && !excluded:
			for _, route := range routes {
				if !route.ByAddress() && !slices.Contains(route.Registered(), id) {
					found = append(found, fmt.Sprintf("%s is not registered with the balancer of %s", node.Name, route.Service))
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
		if adrift(&pod) {
			found = append(found, fmt.Sprintf("pod %s was taken from its ReplicaSet, and not given back", pod.Name))
		}
	}
	return found
}

// adrift reports whether a Deployment's pod has lost its pod-template-hash, or is owned by the Deployment itself.
func adrift(pod *corev1.Pod) bool {
	if slices.ContainsFunc(pod.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == "Deployment" }) {
		return true
	}
	// A controller made it, and a ReplicaSet lets go of a pod that its selector no longer matches.
	return pod.GenerateName != "" && len(pod.OwnerReferences) == 0 && pod.Labels[stage.InstanceLabel] != "" && pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] == ""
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

// lasting are the operator's annotations, and those that only repeat what AWS has said.
var lasting = []string{v1alpha1.CordonAnnotation, v1alpha1.StopHookAnnotation, v1alpha1.LetFinishAnnotation, v1alpha1.NoticesAnnotation, v1alpha1.QueuedNoticesAnnotation}

func ourAnnotations(object *metav1.ObjectMeta) (keys []string) {
	for key := range object.Annotations {
		if strings.Contains(key, "offramp") && !slices.Contains(lasting, key) {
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
