package marks

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestGiveBackUndoesReplace(t *testing.T) {
	original := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Labels: map[string]string{"app": "web", "pod-template-hash": "abc"}, Annotations: map[string]string{"other": "text"},
		OwnerReferences: []metav1.OwnerReference{{Kind: "Bystander"}, {APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web-abc", UID: "set", Controller: new(true)}},
	}}
	pod := original.DeepCopy()
	if err := Replace(pod, metav1.OwnerReference{Kind: "Deployment", Name: "web", UID: "deployment"}, 2); err != nil {
		t.Fatal(err)
	}
	if owner := metav1.GetControllerOf(pod); owner.UID != "deployment" || len(pod.Labels) != 1 {
		t.Fatalf("it has the owner %v and the labels %v", owner, pod.Labels)
	}

	if name, _, replicas, _ := TakenFrom(pod); name != "web-abc" || replicas != 2 || pod.Annotations[SafeToEvict] != "true" {
		t.Fatalf("it has the annotations %v", pod.Annotations)
	}

	adopted := pod.DeepCopy()
	metav1.GetControllerOfNoCopy(adopted).Kind = "Rollout"
	if GiveBack(adopted); metav1.GetControllerOf(adopted).Kind != "Rollout" || len(adopted.Annotations) != 1 {
		t.Errorf("a pod that another controller has adopted became %+v", adopted.ObjectMeta)
	}
	for range 2 {
		GiveBack(pod)
		if diff := cmp.Diff(original, pod); diff != "" {
			t.Error(diff)
		}
	}
}
