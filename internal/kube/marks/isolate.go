package marks

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Isolation is the value of v1alpha1.IsolatedAnnotation.
type Isolation struct {
	At     time.Time  `json:"at"`
	Labels labels.Set `json:"labels"`
}

// IsolationOf returns the zero value for a pod that is not isolated.
func IsolationOf(pod *corev1.Pod) (note Isolation) {
	if text, set := pod.Annotations[v1alpha1.IsolatedAnnotation]; !set || json.Unmarshal([]byte(text), &note) != nil {
		return Isolation{}
	}
	return note
}

// Isolate removes one label of each Service's selector, if it can one without which we still watch the pod. It adds
// none: a stopping ingress-nginx that finds no other pod with all its labels clears the address of every Ingress.
func Isolate(pod *corev1.Pod, services []labels.Set, watched []labels.Selector, now time.Time) error {
	if !IsolationOf(pod).At.IsZero() {
		return nil
	}
	note := Isolation{now, labels.Set{}}
	spare := func(key string) bool {
		without := labels.Set(maps.Clone(pod.Labels))
		delete(without, key)
		return slices.ContainsFunc(watched, func(s labels.Selector) bool { return s.Matches(without) })
	}
	for _, selector := range services {
		if keys := slices.Sorted(maps.Keys(selector)); selector.AsSelectorPreValidated().Matches(labels.Set(pod.Labels)) {
			key := keys[max(0, slices.IndexFunc(keys, spare))]
			note.Labels[key] = pod.Labels[key]
			delete(pod.Labels, key)
		}
	}
	text, err := json.Marshal(note)
	if err != nil {
		return fmt.Errorf("note the labels of %s: %w", pod.Name, err)
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.IsolatedAnnotation, string(text))
	return nil
}

// Rejoin undoes Isolate. The pod's controller then adopts it again.
func Rejoin(pod *corev1.Pod) {
	if removed := IsolationOf(pod).Labels; len(removed) > 0 {
		pod.Labels = labels.Merge(removed, pod.Labels)
	}
	delete(pod.Annotations, v1alpha1.IsolatedAnnotation)
}
