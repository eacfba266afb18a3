package workload

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

func TestWhatAReplicaSetWants(t *testing.T) {
	for name, test := range map[string]struct {
		own, deployments int32
		running          int
		want             Workload
	}{
		"the last old pod of a rollout": {0, 1, 1, Workload{MustGo: 1}},
		"a scale-down":                  {2, 2, 5, Workload{MustGo: 3, Replicas: 2}},
		"scaled back up":                {5, 5, 5, Workload{Content: true, Replicas: 5}},
		"scaled to zero":                {0, 0, 1, Workload{MustGo: 1, Ending: true}},
	} {
		set, deployment := &appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{Replicas: &test.own}}, &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: &test.deployments}}
		if got := replicaSet(set, deployment, pods{running: test.running}); got != test.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestWhatADaemonSetWants(t *testing.T) {
	for name, test := range map[string]struct {
		maxUnavailable    string
		updated, observed int32
		have              pods
		want              Workload
	}{
		"one at a time":               {"1", 0, 1, pods{running: 10, ready: 10}, Workload{MustGo: 1}},
		"a share, rounded up":         {"25%", 0, 1, pods{running: 10, ready: 10}, Workload{MustGo: 3}},
		"less what is missing":        {"25%", 2, 1, pods{running: 10, ready: 8}, Workload{MustGo: 1}},
		"with a surge":                {"0", 0, 1, pods{running: 12, ready: 12}, Workload{MustGo: 2}},
		"an update that is undone":    {"1", 10, 1, pods{running: 10, ready: 10}, Workload{MustGo: 1, Content: true}},
		"a status that is still old ": {"1", 10, 0, pods{running: 10, ready: 10}, Workload{MustGo: 1}},
	} {
		set := &appsv1.DaemonSet{
			ObjectMeta: metav1.ObjectMeta{Generation: 1},
			Spec:       appsv1.DaemonSetSpec{UpdateStrategy: appsv1.DaemonSetUpdateStrategy{RollingUpdate: &appsv1.RollingUpdateDaemonSet{MaxUnavailable: new(intstr.Parse(test.maxUnavailable))}}},
			Status:     appsv1.DaemonSetStatus{DesiredNumberScheduled: 10, CurrentNumberScheduled: 10, UpdatedNumberScheduled: test.updated, ObservedGeneration: int64(test.observed)},
		}
		if got := daemonSet(set, test.have); got != test.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAStatefulSetIsContentWithACurrentPodInItsRange(t *testing.T) {
	set := &appsv1.StatefulSet{
		Spec:   appsv1.StatefulSetSpec{Replicas: new(int32(2)), Ordinals: &appsv1.StatefulSetOrdinals{Start: 5}},
		Status: appsv1.StatefulSetStatus{UpdateRevision: "new"},
	}
	for _, test := range []struct {
		name, revision string
		content        bool
	}{{"web-1-5", "new", true}, {"web-1-6", "old", false}, {"web-1-7", "new", false}, {"web-1-4", "new", false}} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: test.name, Labels: map[string]string{appsv1.StatefulSetRevisionLabel: test.revision}}}
		if statefulSet(set, pod, pods{}).Content != test.content {
			t.Errorf("%+v", test)
		}
	}
}

func TestAReplacedPodIsSurplusOnceItsReplicaSetWantsFewer(t *testing.T) {
	const stored = `{"podTemplateHash":"abc","replicaSet":"web-abc","replicaSetUID":"set"`
	for name, test := range map[string]struct {
		note     string
		uid      types.UID
		replicas int32
		want     bool
	}{
		"nothing has changed":          {stored + `,"replicas":2}`, "set", 2, false},
		"a scale-down":                 {stored + `,"replicas":2}`, "set", 1, true},
		"the ReplicaSet is another":    {stored + `,"replicas":2}`, "other", 2, true},
		"a note with no count":         {stored + `}`, "set", 1, false},
		"the same, after a rollout":    {stored + `}`, "set", 0, true},
		"a pod that was never touched": {"", "set", 0, false},
	} {
		kube := fake.NewClientBuilder().WithObjects(&appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Name: "web-abc", UID: test.uid}, Spec: appsv1.ReplicaSetSpec{Replicas: &test.replicas},
		}).Build()
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.ReplacedAnnotation: test.note}}}
		if got, err := Surplus(t.Context(), kube, pod); got != test.want || err != nil {
			t.Errorf("%s: got %t, %v", name, got, err)
		}
	}
}
