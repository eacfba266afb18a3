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

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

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
	// Anchor is a further owner of each. Karpenter launches no node for a pod that has a DaemonSet among its owners,
	// whereas kubectl skips only one that has it as its controller.
	Anchor []metav1.OwnerReference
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
		if err = client.IgnoreAlreadyExists(k.Writer.Create(ctx, k.build(d, node, instanceID))); Refused(err) {
			err = errors.Join(err, k.noteRefusal(ctx, d))
		}
	// The kubelet of a full node fails it. kubectl waits for it all the same, but Karpenter does not.
	case owns(d, pod) && pod.Status.Phase == corev1.PodFailed && !node.Spec.Unschedulable:
		err = k.noteRefusal(ctx, d)
	case !owns(d, pod):
		err = k.setOwners(ctx, pod, append(departures(pod), owner(d)))
	}
	if err != nil {
		return fmt.Errorf("put a placeholder on %s: %w", node.Name, err)
	}
	return nil
}

func (k Keeper) noteRefusal(ctx context.Context, d *v1alpha1.Departure) error {
	if WasRefused(d) {
		return nil
	}
	noted := d.DeepCopy()
	metav1.SetMetaDataAnnotation(&noted.ObjectMeta, v1alpha1.PlaceholderRefusedAnnotation, "true")
	return k.Writer.Patch(ctx, noted, client.MergeFrom(d))
}

// FindAnchor returns the chart's DaemonSet that runs no pod, for Keeper.Anchor. An install may have none.
func FindAnchor(ctx context.Context, kube client.Reader, s *settings.Settings) ([]metav1.OwnerReference, error) {
	var set appsv1.DaemonSet
	key := client.ObjectKey{Namespace: s.Namespace, Name: s.Webhooks.Name + "-placeholder"}
	if err := kube.Get(ctx, key, &set); Refused(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read DaemonSet %s: %w", key.Name, err)
	}
	return []metav1.OwnerReference{
		{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: "DaemonSet", Name: set.Name, UID: set.UID},
	}, nil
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
	return pod != nil && owns(d, pod) && len(departures(pod)) == 1, err
}

// LetGo ends the departure's share in the placeholder.
func (k Keeper) LetGo(ctx context.Context, d *v1alpha1.Departure) error {
	pod, err := k.get(ctx, d.Status.InstanceID)
	if pod == nil || !owns(d, pod) {
		return err
	}
	others := slices.DeleteFunc(departures(pod), func(o metav1.OwnerReference) bool { return o.UID == d.UID })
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

// Sweep deletes a placeholder whose departures have been deleted by force. Its anchor keeps it from being collected.
func (k Keeper) Sweep(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	pod, err := k.get(ctx, k.InstanceOf(req.NamespacedName))
	if pod != nil && len(departures(pod)) == 0 {
		err = k.Writer.Delete(ctx, pod, client.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion})
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

// setOwners makes the first the controller: without one, kubectl drain asks for --force.
func (k Keeper) setOwners(ctx context.Context, pod *corev1.Pod, owners []metav1.OwnerReference) error {
	patch := client.MergeFromWithOptions(pod.DeepCopy(), client.MergeFromWithOptimisticLock{})
	for i := range owners {
		owners[i].Controller = new(i == 0)
	}
	pod.OwnerReferences = append(owners, k.Anchor...)
	return client.IgnoreNotFound(k.Writer.Patch(ctx, pod, patch))
}

func departures(pod *corev1.Pod) []metav1.OwnerReference {
	return slices.DeleteFunc(slices.Clone(pod.OwnerReferences),
		func(o metav1.OwnerReference) bool { return o.Kind != "Departure" })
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
			OwnerReferences: append([]metav1.OwnerReference{owner(d)}, k.Anchor...),
			// cluster-autoscaler then neither keeps the node for it, nor looks for room for it elsewhere.
			Annotations: map[string]string{marks.SafeToEvict: "true", "cluster-autoscaler.kubernetes.io/daemonset-pod": "true"},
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
