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
	"k8s.io/utils/ptr"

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

// OwnLabels has a pod's labels, with those that Isolate has removed. It must not be changed.
func OwnLabels(pod *corev1.Pod) labels.Set {
	if removed := IsolationOf(pod).Labels; len(removed) > 0 {
		return labels.Merge(removed, pod.Labels)
	}
	return pod.Labels
}

// Selectors are those that go by a pod's labels.
type Selectors struct {
	// Services select it now.
	Services []labels.Set
	// Policies must treat it as before: those of NetworkPolicies, and AntiAffinity's.
	Policies []labels.Selector
	// Watched are those by which we find a pod with no Service.
	Watched []labels.Selector
}

// AntiAffinity returns the selectors by which a pod keeps others off its node. If it no longer matched them itself,
// the scheduler could take minutes to notice that its end has made room.
func AntiAffinity(pod *corev1.Pod) (selectors []labels.Selector) {
	apart := ptr.Deref(ptr.Deref(pod.Spec.Affinity, corev1.Affinity{}).PodAntiAffinity, corev1.PodAntiAffinity{})
	for _, term := range apart.RequiredDuringSchedulingIgnoredDuringExecution {
		if selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector); err == nil {
			selectors = append(selectors, selector)
		}
	}
	return selectors
}

// without returns the labels that are left once the pod is out of every Service. Of each selector it removes the label
// that is missed least.
func (s Selectors) without(own labels.Set) labels.Set {
	left := maps.Clone(own)
	cost := func(key string) (cost int) {
		rest := maps.Clone(left)
		if delete(rest, key); !s.samePolicies(own, rest) {
			cost += 2
		}
		if !s.watches(rest) {
			cost++
		}
		return cost
	}
	for _, selector := range s.Services {
		if selector.AsSelectorPreValidated().Matches(left) {
			delete(left, slices.MinFunc(slices.Sorted(maps.Keys(selector)), func(a, b string) int { return cost(a) - cost(b) }))
		}
	}
	return left
}

func (s Selectors) samePolicies(a, b labels.Set) bool {
	return !slices.ContainsFunc(s.Policies, func(p labels.Selector) bool { return p.Matches(a) != p.Matches(b) })
}

func (s Selectors) watches(set labels.Set) bool {
	return slices.ContainsFunc(s.Watched, func(w labels.Selector) bool { return w.Matches(set) })
}

// Isolable reports whether every policy would treat a pod as before, once it is isolated.
func Isolable(pod *corev1.Pod, s Selectors) bool {
	return s.samePolicies(pod.Labels, s.without(pod.Labels))
}

// Isolate takes a pod out of its Services. It adds a label only where we would lose sight of the pod: a stopping
// ingress-nginx that finds no other pod with all its labels clears the address of every Ingress.
func Isolate(pod *corev1.Pod, s Selectors, now time.Time) error {
	if !IsolationOf(pod).At.IsZero() {
		return nil
	}
	note, left := Isolation{now, maps.Clone(pod.Labels)}, s.without(pod.Labels)
	maps.DeleteFunc(note.Labels, func(key, _ string) bool { return left.Has(key) })
	text, err := json.Marshal(note)
	if err != nil {
		return fmt.Errorf("note the labels of %s: %w", pod.Name, err)
	}
	if pod.Labels = left; !s.watches(left) {
		metav1.SetMetaDataLabel(&pod.ObjectMeta, v1alpha1.IsolatedLabel, "true")
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.IsolatedAnnotation, string(text))
	return nil
}

// Rejoin undoes Isolate. The pod's controller then adopts it again.
func Rejoin(pod *corev1.Pod) {
	pod.Labels = OwnLabels(pod)
	delete(pod.Labels, v1alpha1.IsolatedLabel)
	delete(pod.Annotations, v1alpha1.IsolatedAnnotation)
}
