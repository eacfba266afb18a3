// Package podcache holds the pods that some selectors choose, so that memory does not grow with the cluster's other
// pods. A label selector cannot say "or", so each has a watch of its own, and they can come and go.
package podcache

import (
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/offramp-dev/offramp/internal/kube/marks"
)

// Cache has each pod once, however many watches see it. Its pods are shared, and must not be changed.
type Cache struct {
	source Source

	mu          sync.RWMutex
	watches     map[Selection]*watch
	pods        map[types.NamespacedName]*entry
	index       map[term]map[*entry]struct{}
	subscribers []func(before, after *corev1.Pod)
}

type entry struct {
	// pod is the newest that any watch has seen.
	pod *corev1.Pod
	// watches counts those that have it.
	watches int
}

// term is what pods are looked up by.
type term struct {
	by                    field
	namespace, key, value string
}

type field int

const (
	byUID field = iota
	byNamespace
	byLabel
	byNode
	byController
	byHostPort
)

// New returns a Cache that is empty until Follow.
func New(source Source) *Cache {
	return &Cache{
		source: source, watches: map[Selection]*watch{}, pods: map[types.NamespacedName]*entry{},
		index: map[term]map[*entry]struct{}{},
	}
}

// terms files an isolated pod under the labels that it had too.
func terms(pod *corev1.Pod) []term {
	all := []term{
		{by: byUID, value: string(pod.UID)}, {by: byNamespace, namespace: pod.Namespace},
		{by: byNode, value: pod.Spec.NodeName},
	}
	for key, value := range marks.OwnLabels(pod) {
		all = append(all, term{byLabel, pod.Namespace, key, value})
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		all = append(all, term{by: byController, value: string(owner.UID)})
	}
	if OnHostPort(pod) {
		all = append(all, term{by: byHostPort})
	}
	return all
}

// OnHostPort reports whether a pod may listen on its node's own address.
func OnHostPort(pod *corev1.Pod) bool {
	return pod.Spec.HostNetwork || slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.HostPort != 0 })
	})
}

// replace gives an entry another pod, or none. It needs the lock.
func (c *Cache) replace(e *entry, pod *corev1.Pod) {
	if e.pod != nil {
		for _, t := range terms(e.pod) {
			if delete(c.index[t], e); len(c.index[t]) == 0 {
				delete(c.index, t)
			}
		}
	}
	if e.pod = pod; pod == nil {
		return
	}
	for _, t := range terms(pod) {
		if c.index[t] == nil {
			c.index[t] = map[*entry]struct{}{}
		}
		c.index[t][e] = struct{}{}
	}
}

func newer(a, b *corev1.Pod) bool {
	order, err := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion)
	return err != nil || order > 0
}

// find returns the pods of the rarest term.
func (c *Cache) find(terms ...term) (pods []*corev1.Pod) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	rarest := slices.MinFunc(terms, func(a, b term) int { return len(c.index[a]) - len(c.index[b]) })
	for e := range c.index[rarest] {
		pods = append(pods, e.pod)
	}
	return pods
}

// Get returns nil for a pod that no watch has.
func (c *Cache) Get(key types.NamespacedName) *corev1.Pod {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if e := c.pods[key]; e != nil {
		return e.pod
	}
	return nil
}

// All returns them in no order, as every other list does.
func (c *Cache) All() (pods []*corev1.Pod) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for e := range maps.Values(c.pods) {
		pods = append(pods, e.pod)
	}
	return pods
}

// WithUID has at most one pod.
func (c *Cache) WithUID(uid types.UID) []*corev1.Pod {
	return c.find(term{by: byUID, value: string(uid)})
}

// In returns a namespace's.
func (c *Cache) In(namespace string) []*corev1.Pod {
	return c.find(term{by: byNamespace, namespace: namespace})
}

// On returns a node's.
func (c *Cache) On(node string) []*corev1.Pod { return c.find(term{by: byNode, value: node}) }

// ControlledBy returns those of a ReplicaSet, or of another controller.
func (c *Cache) ControlledBy(uid types.UID) []*corev1.Pod {
	return c.find(term{by: byController, value: string(uid)})
}

// OnHostPorts returns those that are OnHostPort.
func (c *Cache) OnHostPorts() []*corev1.Pod { return c.find(term{by: byHostPort}) }

// Behind returns those that a Service selects, or would if they were not isolated.
func (c *Cache) Behind(service *corev1.Service) []*corev1.Pod {
	var wanted []term
	for key, value := range service.Spec.Selector {
		wanted = append(wanted, term{byLabel, service.Namespace, key, value})
	}
	if len(wanted) == 0 {
		return nil
	}
	selector := labels.ValidatedSetSelector(service.Spec.Selector)
	return slices.DeleteFunc(c.find(wanted...), func(pod *corev1.Pod) bool {
		return !selector.Matches(labels.Set(pod.Labels)) && !selector.Matches(marks.OwnLabels(pod))
	})
}
