// Package placeholder keeps one tiny pod on a cordoned node. The gate refuses its
// eviction, so a drain cannot return early even where nothing else runs.
package placeholder

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/internal/kube/marks"
	"github.com/offramp-dev/offramp/internal/settings"
)

const namePrefix = "offramp-"

// Is reports whether a pod is a placeholder.
func Is(pod *corev1.Pod) bool { return marks.Placeholders.Matches(labels.Set(pod.Labels)) }

// Keeper makes and removes placeholders. Every departure that needs the node's
// placeholder is an owner of it, and the last one to let go deletes it.
type Keeper struct {
	// Kube reads placeholders, from a cache or not.
	Kube     client.Reader
	Writer   client.Writer
	Settings *settings.Settings
}

// InstanceOf returns the instance whose placeholder would have this name. It is empty for any other pod.
func (k Keeper) InstanceOf(key client.ObjectKey) string {
	if key.Namespace != k.Settings.Namespace || !strings.HasPrefix(key.Name, namePrefix+"i-") {
		return ""
	}
	return strings.TrimPrefix(key.Name, namePrefix)
}

func (k Keeper) get(ctx context.Context, instanceID string) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	if err := k.Kube.Get(ctx, client.ObjectKey{Namespace: k.Settings.Namespace, Name: namePrefix + instanceID},
		pod); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return pod, nil
}

// Hold makes sure that the node has a placeholder, and that the departure owns it. A refusal is noted on the departure.
func (k Keeper) Hold(ctx context.Context, d *v1alpha1.Departure, node *corev1.Node) error {
	instanceID := notice.InstanceID(node.Spec.ProviderID)
	pod, err := k.get(ctx, instanceID)
	switch {
	case err != nil:
	case pod == nil:
		if err = client.IgnoreAlreadyExists(k.Writer.Create(ctx, k.build(d, node, instanceID))); Refused(err) &&
			!WasRefused(d) {
			noted := d.DeepCopy()
			metav1.SetMetaDataAnnotation(&noted.ObjectMeta, v1alpha1.PlaceholderRefusedAnnotation, "true")
			err = errors.Join(err, k.Writer.Patch(ctx, noted, client.MergeFrom(d)))
		}
	case !owns(d, pod):
		err = k.setOwners(ctx, pod, append(slices.Clone(pod.OwnerReferences), owner(d)))
	}
	if err != nil {
		return fmt.Errorf("put a placeholder on %s: %w", node.Name, err)
	}
	return nil
}

// Refused tells a policy's answer from a passing fault.
func Refused(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) ||
		apierrors.IsNotFound(err)
}

// WasRefused reports whether a departure has to do without its placeholder.
func WasRefused(d *v1alpha1.Departure) bool {
	return metav1.HasAnnotation(d.ObjectMeta, v1alpha1.PlaceholderRefusedAnnotation)
}

// Try makes a dry run of a placeholder, for a node and a departure that do not exist.
func (k Keeper) Try(ctx context.Context) error {
	trial := metav1.ObjectMeta{Name: "trial", UID: "trial"}
	return k.Writer.Create(
		ctx, k.build(&v1alpha1.Departure{ObjectMeta: trial}, &corev1.Node{ObjectMeta: trial}, "i-trial"), client.DryRunAll)
}

// Sole reports whether the departure is the only owner of a placeholder.
func (k Keeper) Sole(ctx context.Context, d *v1alpha1.Departure) (bool, error) {
	pod, err := k.get(ctx, d.Status.InstanceID)
	return pod != nil && owns(d, pod) && len(pod.OwnerReferences) == 1, err
}

// LetGo ends the departure's share in the placeholder.
func (k Keeper) LetGo(ctx context.Context, d *v1alpha1.Departure) error {
	pod, err := k.get(ctx, d.Status.InstanceID)
	if pod == nil || !owns(d, pod) {
		return err
	}
	others := slices.DeleteFunc(slices.Clone(pod.OwnerReferences),
		func(o metav1.OwnerReference) bool { return o.UID == d.UID })
	if len(others) > 0 {
		err = k.setOwners(ctx, pod, others)
	} else {
		err = k.Writer.Delete(ctx, pod, client.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion})
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("remove the placeholder %s: %w", pod.Name, err)
	}
	return nil
}

// setOwners makes the first the controller: without one, kubectl drain asks for --force.
func (k Keeper) setOwners(ctx context.Context, pod *corev1.Pod, owners []metav1.OwnerReference) error {
	patch := client.MergeFromWithOptions(pod.DeepCopy(), client.MergeFromWithOptimisticLock{})
	for i := range owners {
		owners[i].Controller = new(i == 0)
	}
	pod.OwnerReferences = owners
	return client.IgnoreNotFound(k.Writer.Patch(ctx, pod, patch))
}

func owns(d *v1alpha1.Departure, pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == d.UID })
}

func owner(d *v1alpha1.Departure) metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: v1alpha1.GroupVersion.String(), Kind: "Departure", Name: d.Name, UID: d.UID, Controller: new(true),
	}
}

// build meets the restricted Pod Security Standard. The pod holds a drain even if it never starts.
func (k Keeper) build(d *v1alpha1.Departure, node *corev1.Node, instanceID string) *corev1.Pod {
	s := k.Settings.Placeholder
	podLabels := labels.Set{}
	maps.Copy(podLabels, s.Labels)
	podLabels[v1alpha1.PlaceholderLabel] = "true"
	size := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse(s.CPU), corev1.ResourceMemory: resource.MustParse(s.Memory),
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: k.Settings.Namespace, Name: namePrefix + instanceID, Labels: podLabels,
			OwnerReferences: []metav1.OwnerReference{owner(d)},
		},
		Spec: corev1.PodSpec{
			NodeName:                      node.Name,
			Tolerations:                   tolerations(node),
			TerminationGracePeriodSeconds: new(int64(0)),
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot: new(true), RunAsUser: new(int64(65535)),
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
			Containers: []corev1.Container{{
				Name: "placeholder", Image: s.Image,
				Resources: corev1.ResourceRequirements{Requests: size, Limits: size},
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
					Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
}

// tolerations covers only the taints that would have the pod deleted at once.
// Karpenter does not wait for a pod that tolerates everything.
func tolerations(node *corev1.Node) []corev1.Toleration {
	var list []corev1.Toleration
	for _, taint := range node.Spec.Taints {
		if taint.Effect == corev1.TaintEffectNoExecute {
			list = append(list, corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists, Effect: taint.Effect})
		}
	}
	return list
}
