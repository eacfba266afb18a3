package marks

import (
	"maps"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func TestAnIsolatedPodIsInNoServiceAndStillWatched(t *testing.T) {
	own := labels.Set{"component": "controller", "instance": "a", "name": "nginx", "public": "true"}
	services := []labels.Set{{"component": "controller", "instance": "a"}, {"instance": "a", "name": "nginx"}, {"public": "true"}}
	watched, now := labels.Set{"component": "controller", "name": "nginx"}, time.Unix(1, 0).UTC()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: maps.Clone(own)}}
	for _, at := range []time.Time{now, now.Add(time.Second)} {
		err := Isolate(pod, services, []labels.Selector{watched.AsSelector()}, at)
		if err != nil || !labels.Equals(pod.Labels, watched) || !IsolationOf(pod).At.Equal(now) {
			t.Fatalf("the pod is %+v, and the error %v", pod.ObjectMeta, err)
		}
	}
	if Rejoin(pod); !labels.Equals(pod.Labels, own) || len(pod.Annotations) > 0 {
		t.Fatalf("the pod is %+v", pod.ObjectMeta)
	}
}
