package cleanup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/aws/autoscaling"
	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/internal/kube/marks"
)

// restoreNodes takes the labels off first, so that the cloud controller can help even
// if AWS refuses us. The notes go only once what they list is registered.
func (c *Cleanup) restoreNodes(ctx context.Context, groups *autoscaling.Hooks) error {
	var nodes corev1.NodeList
	if err := c.Kube.List(ctx, &nodes); err != nil {
		return fmt.Errorf("list nodes: %w", err)
	}
	departures, err := c.departures(ctx)
	if err != nil {
		return err
	}
	known, unknown := c.creditors(ctx)
	var owed []v1alpha1.TargetRef
	var noted []string
	faults := []error{unknown}
	for _, node := range nodes.Items {
		if terminating(groups, notice.InstanceID(node.Spec.ProviderID)) {
			c.did("Left", "leave", "%s as it is: Auto Scaling is terminating it.", node.Name)
			continue
		}
		targets, err := known.owedTo(&node, departures)
		if owed = append(owed, targets...); err == nil && unknown == nil &&
			slices.ContainsFunc(slices.Collect(maps.Keys(node.Annotations)), isNote) {
			noted = append(noted, node.Name)
		}
		faults = append(faults, err, c.unmark(ctx, groups, &node))
	}
	if err := c.register(ctx, owed); err != nil {
		return errors.Join(append(faults, err)...)
	}
	for _, name := range noted {
		faults = append(faults, c.removeNotes(ctx, name))
	}
	return errors.Join(faults...)
}

func isNote(key string) bool { return strings.HasPrefix(key, v1alpha1.OwedAnnotationPrefix) }

// creditors is what tells which of the noted registrations are still due.
type creditors struct {
	// nodeOfAddress has the addresses of the pods that stay.
	nodeOfAddress map[string]string
	// unowned has the balancers to which no controller would ever bring a node back.
	unowned map[v1alpha1.BalancerRef]bool
}

func (c *Cleanup) creditors(ctx context.Context) (creditors, error) {
	known := creditors{map[string]string{}, map[v1alpha1.BalancerRef]bool{}}
	podsErr := c.eachPod(ctx, func(pod *corev1.Pod) error {
		for _, ip := range pod.Status.PodIPs {
			if pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning {
				known.nodeOfAddress[v1alpha1.CanonicalID(ip.IP)] = pod.Spec.NodeName
			}
		}
		return nil
	})
	balancers, err := c.balancers(ctx)
	for _, b := range balancers {
		known.unowned[b.Spec.BalancerRef] = b.Spec.Source.Unowned()
	}
	return known, errors.Join(podsErr, err)
}

// owedTo takes only the node's own instance, and its pods' addresses, from a note, since a kubelet
// may annotate its Node.
func (known creditors) owedTo(
	node *corev1.Node, departures []v1alpha1.Departure,
) (owed []v1alpha1.TargetRef, err error) {
	for key, note := range node.Annotations {
		var targets []v1alpha1.TargetRef
		if isNote(key) && json.Unmarshal([]byte(note), &targets) != nil {
			err = fmt.Errorf("node %s has an annotation %s that offramp did not write; check that the node is registered, "+
				"and remove it", node.Name, key)
		}
		owed = append(owed, targets...)
	}
	for _, d := range departures {
		for _, t := range d.Status.Targets {
			if t.Owed {
				owed = append(owed, t.TargetRef)
			}
		}
	}
	id := notice.InstanceID(node.Spec.ProviderID)
	return slices.DeleteFunc(owed, func(t v1alpha1.TargetRef) bool {
		if t.IsAddress() {
			nodeName, stays := known.nodeOfAddress[t.ID]
			return !stays || nodeName != node.Name
		}
		return id == "" || t.ID != id || marks.ExcludedByOthers(node) && !known.unowned[t.Balancer]
	}), err
}

func (c *Cleanup) unmark(ctx context.Context, groups *autoscaling.Hooks, node *corev1.Node) error {
	bare := node.DeepCopy()
	err := c.unprotect(ctx, groups, node)
	if err == nil {
		delete(bare.Annotations, v1alpha1.ScaleInProtectedAnnotation)
	}
	marks.Exclude(bare, false)
	marks.Taint(bare, false)
	marks.DelayDeletion(bare, false)
	delete(bare.Annotations, v1alpha1.NoticesAnnotation)
	delete(bare.Annotations, v1alpha1.QueuedNoticesAnnotation)
	if !equality.Semantic.DeepEqual(node, bare) {
		if storeErr := marks.Store(ctx, c.Kube, node, bare); storeErr != nil {
			return storeErr
		}
		c.did("Took", "take", "offramp's marks off %s.", node.Name)
	}
	if marks.Condition(node, v1alpha1.NodeServing).Type != "" {
		err = errors.Join(err, marks.StoreServing(ctx, c.Kube, node, nil))
	}
	return err
}

func (c *Cleanup) removeNotes(ctx context.Context, name string) error {
	node := &corev1.Node{}
	if err := c.Kube.Get(ctx, client.ObjectKey{Name: name}, node); err != nil {
		return client.IgnoreNotFound(err)
	}
	bare := node.DeepCopy()
	maps.DeleteFunc(bare.Annotations, func(key, _ string) bool { return isNote(key) })
	return marks.Store(ctx, c.Kube, node, bare)
}
