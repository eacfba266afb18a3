package marks

import (
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// replaced is the value of v1alpha1.ReplacedAnnotation.
type replaced struct {
	Hash          string    `json:"podTemplateHash"`
	ReplicaSet    string    `json:"replicaSet"`
	ReplicaSetUID types.UID `json:"replicaSetUID"`
	// Replicas is how many pods the ReplicaSet wanted at the time.
	Replicas int32 `json:"replicas,omitempty"`
	// Evictable is set if the pod has SafeToEvict from us.
	Evictable bool `json:"safeToEvict,omitempty"`
}

// SafeToEvict lets cluster-autoscaler remove the node of a pod whose owner is of no kind that it knows.
const SafeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"

func noteOf(pod *corev1.Pod) (note replaced, ok bool) {
	err := json.Unmarshal([]byte(pod.Annotations[v1alpha1.ReplacedAnnotation]), &note)
	return note, err == nil && note.ReplicaSetUID != ""
}

// TakenFrom returns the ReplicaSet of a replaced pod, and how many pods that wanted at the time.
func TakenFrom(pod *corev1.Pod) (name string, uid types.UID, replicas int32, ok bool) {
	note, ok := noteOf(pod)
	return note.ReplicaSet, note.ReplicaSetUID, max(note.Replicas, 1), ok
}

// Replace takes a pod from its ReplicaSet, which then starts another. With the Deployment as
// its owner, kubectl drain still evicts it, and it is still collected with the Deployment.
func Replace(pod *corev1.Pod, deployment metav1.OwnerReference, replicas int32) error {
	owner, evictable := metav1.GetControllerOf(pod), !metav1.HasAnnotation(pod.ObjectMeta, SafeToEvict)
	note, err := json.Marshal(replaced{
		pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey], owner.Name, owner.UID, replicas, evictable,
	})
	if err != nil {
		return fmt.Errorf("note the ReplicaSet of %s: %w", pod.Name, err)
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.ReplacedAnnotation, string(note))
	if evictable {
		pod.Annotations[SafeToEvict] = "true"
	}
	delete(pod.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	setController(pod, deployment.Kind, deployment.Name, deployment.UID)
	return nil
}

// GiveBack undoes Replace.
// It names the ReplicaSet, and does not wait to be adopted, so that the pod is collected if that is gone.
func GiveBack(pod *corev1.Pod) {
	note, ok := noteOf(pod)
	if !ok {
		return
	}
	if note.Evictable {
		delete(pod.Annotations, SafeToEvict)
	}
	delete(pod.Annotations, v1alpha1.ReplacedAnnotation)
	// An owner that someone has set since is theirs, and so is the pod.
	if owner := metav1.GetControllerOf(pod); owner == nil || owner.Kind == "Deployment" {
		metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.DefaultDeploymentUniqueLabelKey, note.Hash)
		setController(pod, "ReplicaSet", note.ReplicaSet, note.ReplicaSetUID)
	}
}

// setController leaves blockOwnerDeletion out, since setting it takes rights over the owner.
func setController(pod *corev1.Pod, kind, name string, uid types.UID) {
	others := slices.DeleteFunc(pod.OwnerReferences, func(ref metav1.OwnerReference) bool {
		return ref.Controller != nil && *ref.Controller
	})
	pod.OwnerReferences = append(others, metav1.OwnerReference{
		APIVersion: appsv1.SchemeGroupVersion.String(), Kind: kind, Name: name, UID: uid, Controller: new(true),
	})
}
