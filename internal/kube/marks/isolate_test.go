package marks

import (
	"maps"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

func TestAnIsolatedPodIsInNoServiceAndStillWatched(t *testing.T) {
	own := labels.Set{"component": "controller", "instance": "a", "name": "nginx", "public": "true"}
	services := []labels.Set{{"component": "controller", "instance": "a"}, {"instance": "a", "name": "nginx"}, {"public": "true"}}
	watched, now := labels.Set{"component": "controller", "name": "nginx"}, time.Unix(1, 0).UTC()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: maps.Clone(own)}}
	for _, at := range []time.Time{now, now.Add(time.Second)} {
		err := Isolate(pod, Selectors{Services: services, Watched: []labels.Selector{watched.AsSelector()}}, at)
		if err != nil || !labels.Equals(pod.Labels, watched) || !IsolationOf(pod).At.Equal(now) {
			t.Fatalf("the pod is %+v, and the error %v", pod.ObjectMeta, err)
		}
	}
	if Rejoin(pod); !labels.Equals(pod.Labels, own) || len(pod.Annotations) > 0 {
		t.Fatalf("the pod is %+v", pod.ObjectMeta)
	}
}

func TestIsolationSparesTheLabelsOfNetworkPolicies(t *testing.T) {
	own := labels.Set{"app": "cart", "tier": "web"}
	for policy, left := range map[string]labels.Set{
		"":                  {"tier": "web"},
		"app=cart":          {"app": "cart"},
		"app=other":         {"tier": "web"},
		"app notin (cart)":  {"app": "cart"},
		"app=cart,tier=web": nil,
	} {
		selector, err := labels.Parse(policy)
		s, pod := Selectors{Services: []labels.Set{own}, Policies: []labels.Selector{selector}}, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: maps.Clone(own)}}
		if err != nil || Isolable(pod, s) != (left != nil) {
			t.Fatalf("with the policy %q: isolable %t, error %v", policy, Isolable(pod, s), err)
		}
		err = Isolate(pod, s, time.Unix(1, 0))
		if left != nil && (err != nil || !labels.Equals(pod.Labels, labels.Merge(left, labels.Set{v1alpha1.IsolatedLabel: "true"}))) {
			t.Errorf("with the policy %q it keeps %v, and the error is %v", policy, pod.Labels, err)
		}
		if Rejoin(pod); !labels.Equals(pod.Labels, own) {
			t.Errorf("it comes back with %v", pod.Labels)
		}
	}
}
