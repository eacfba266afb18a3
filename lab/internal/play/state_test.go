package play

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAPodStraysOnceItsFormerReplicaSetWantsNone(t *testing.T) {
	sets := []appsv1.ReplicaSet{
		{ObjectMeta: metav1.ObjectMeta{Name: "old"}, Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(0))}},
		{ObjectMeta: metav1.ObjectMeta{Name: "new"}, Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(1))}},
	}
	ownedBy := func(kind string) []metav1.OwnerReference {
		return []metav1.OwnerReference{{Kind: kind, Controller: new(true)}}
	}
	for name, test := range map[string]struct {
		pod    metav1.ObjectMeta
		strays bool
	}{
		"of the old revision":      {metav1.ObjectMeta{GenerateName: "old-"}, true},
		"kept by its Deployment":   {metav1.ObjectMeta{GenerateName: "old-", OwnerReferences: ownedBy("Deployment")}, true},
		"of a ReplicaSet now gone": {metav1.ObjectMeta{GenerateName: "gone-"}, true},
		"of the present revision":  {metav1.ObjectMeta{GenerateName: "new-"}, false},
		"that is stopping":         {metav1.ObjectMeta{GenerateName: "old-", DeletionTimestamp: &metav1.Time{}}, false},
		"of a DaemonSet":           {metav1.ObjectMeta{GenerateName: "agent-", OwnerReferences: ownedBy("DaemonSet")}, false},
		"made by hand":             {metav1.ObjectMeta{Name: "bare"}, false},
	} {
		if got := strays(&corev1.Pod{ObjectMeta: test.pod}, sets); got != test.strays {
			t.Errorf("for a pod %s, strays is %t", name, got)
		}
	}
}
