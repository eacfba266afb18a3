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
}

// Replace takes a pod from its ReplicaSet, which then starts another. With the Deployment as
// its owner, kubectl drain still evicts it, and it is still collected with the Deployment.
func Replace(pod *corev1.Pod, deployment metav1.OwnerReference) error {
	owner := metav1.GetControllerOf(pod)
	note, err := json.Marshal(replaced{pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey], owner.Name, owner.UID})
	if err != nil {
		return fmt.Errorf("note the ReplicaSet of %s: %w", pod.Name, err)
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.ReplacedAnnotation, string(note))
	delete(pod.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	setController(pod, deployment.Kind, deployment.Name, deployment.UID)
	return nil
}

// GiveBack undoes Replace. It names the ReplicaSet, and does not wait to be adopted, so that the pod is collected if that is gone.
func GiveBack(pod *corev1.Pod) {
	var note replaced
	if json.Unmarshal([]byte(pod.Annotations[v1alpha1.ReplacedAnnotation]), &note) != nil || note.ReplicaSetUID == "" {
		return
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
	others := slices.DeleteFunc(pod.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.Controller != nil && *ref.Controller })
	pod.OwnerReferences = append(others, metav1.OwnerReference{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: kind, Name: name, UID: uid, Controller: new(true)})
}
