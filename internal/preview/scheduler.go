package preview

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/internal/preview/forecast"
)

// hostsAtOnce is how many nodes are read together, and mostHosts how many in all.
const hostsAtOnce, mostHosts = 4, 200

// scheduler tells whether a pod would fit. It reads a node's pods only once it tries that node, since a cluster's
// would take seconds.
type scheduler struct {
	*reading
	ctx       context.Context //nolint:containedctx // a scheduler lasts for one preview
	templates map[*forecast.Workload]*corev1.Pod
	// byName has the nodes, and allocatable has what those that have been read can hold.
	byName      map[string]*corev1.Node
	allocatable map[string]corev1.ResourceList
	// on has the pods that are known to be on each node.
	on   map[string][]*corev1.Pod
	gone sets.Set[types.UID]
	// err is the first fault.
	err error
}

func (r *reading) newScheduler(ctx context.Context, known []*corev1.Pod) *scheduler {
	s := &scheduler{
		reading: r, ctx: ctx, templates: map[*forecast.Workload]*corev1.Pod{}, byName: map[string]*corev1.Node{},
		allocatable: map[string]corev1.ResourceList{}, on: map[string][]*corev1.Pod{}, gone: sets.New[types.UID](),
	}
	for i := range r.nodes {
		s.byName[r.nodes[i].Name] = &r.nodes[i]
	}
	s.add(known...)
	return s
}

func (s *scheduler) add(pods ...*corev1.Pod) {
	for _, pod := range pods {
		node := pod.Spec.NodeName
		if node != "" && !s.gone.Has(pod.UID) &&
			!slices.ContainsFunc(s.on[node], func(other *corev1.Pod) bool { return other.UID == pod.UID }) {
			s.on[node] = append(s.on[node], pod)
		}
	}
}

func (s *scheduler) Free(pod *forecast.Pod) {
	s.gone.Insert(pod.UID)
	s.on[pod.NodeName] = slices.DeleteFunc(s.on[pod.NodeName], func(other *corev1.Pod) bool {
		return other.UID == pod.UID
	})
}

func (s *scheduler) Place(pod *forecast.Pod, open func(string) bool) (node, why string) {
	placed := new(*s.templates[pod.Owner])
	candidates := s.candidates(placed, open)
	if len(candidates) == 0 {
		return "", "no other node can take it"
	}
	shunned := s.shunned(placed)
	candidates = slices.DeleteFunc(candidates, shunned)
	for i, candidate := range candidates {
		if s.read(candidates[i:]); s.fits(placed, candidate) {
			placed.UID, placed.Spec.NodeName = pod.UID, candidate.Name
			s.add(placed)
			return candidate.Name, ""
		}
	}
	return "", forecast.NoRoom
}

// candidates has those first that the real scheduler would prefer: with few of the workload's pods, and then the
// newest, which tend to be the emptiest.
func (s *scheduler) candidates(pod *corev1.Pod, open func(string) bool) (nodes []*corev1.Node) {
	affinity, siblings := nodeaffinity.GetRequiredNodeAffinity(pod), map[string]int{}
	keepsOff := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	for name, node := range s.byName {
		matches, _ := affinity.Match(node)
		_, tainted := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Spec.Tolerations,
			keepsOff, true)
		if !open(name) || !matches || tainted {
			continue
		}
		nodes = append(nodes, node)
		for _, other := range s.on[name] {
			if other.Namespace == pod.Namespace && other.GenerateName == pod.GenerateName {
				siblings[name]++
			}
		}
	}
	slices.SortFunc(nodes, func(a, b *corev1.Node) int {
		return cmp.Or(siblings[a.Name]-siblings[b.Name], b.CreationTimestamp.Compare(a.CreationTimestamp.Time),
			cmp.Compare(a.Name, b.Name))
	})
	return nodes
}

// shunned returns a test for the nodes that a pod's anti-affinity keeps it off, by the pods that are known so far.
func (s *scheduler) shunned(pod *corev1.Pod) func(*corev1.Node) bool {
	type domain struct{ key, value string }
	var taken []domain
	for name, pods := range s.on {
		for _, key := range apartBy(pod, pods) {
			if value, set := ptr.Deref(s.byName[name], corev1.Node{}).Labels[key]; set {
				taken = append(taken, domain{key, value})
			}
		}
	}
	return func(node *corev1.Node) bool {
		return slices.ContainsFunc(taken, func(d domain) bool { return node.Labels[d.key] == d.value })
	}
}

// apartBy has the topology keys by which a pod must keep away from any of the others.
func apartBy(pod *corev1.Pod, others []*corev1.Pod) (keys []string) {
	apart := ptr.Deref(ptr.Deref(pod.Spec.Affinity, corev1.Affinity{}).PodAntiAffinity, corev1.PodAntiAffinity{})
	for _, term := range apart.RequiredDuringSchedulingIgnoredDuringExecution {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		// With matchLabelKeys, the term is for the pods of one revision, and a new one's are not known.
		if err == nil && len(term.MatchLabelKeys) == 0 && slices.ContainsFunc(others, func(other *corev1.Pod) bool {
			return (other.Namespace == pod.Namespace && len(term.Namespaces) == 0 || term.NamespaceSelector != nil ||
				slices.Contains(term.Namespaces, other.Namespace)) && selector.Matches(labels.Set(other.Labels))
		}) {
			keys = append(keys, term.TopologyKey)
		}
	}
	return keys
}

// read reads the first node, if it has not been yet, and the next few with it.
func (s *scheduler) read(nodes []*corev1.Node) {
	if s.allocatable[nodes[0].Name] != nil || len(s.allocatable) >= mostHosts || s.err != nil {
		return
	}
	nodes = nodes[:min(len(nodes), hostsAtOnce)]
	whole, lists := make([]corev1.Node, len(nodes)), make([]podList, len(nodes))
	var calls errgroup.Group
	for i, node := range nodes {
		lists[i].node = node.Name
		// offramp's cache does not keep what a node can hold.
		calls.Go(func() error {
			return client.IgnoreNotFound(s.Live.Get(s.ctx, client.ObjectKeyFromObject(node), &whole[i]))
		})
	}
	pods, err := s.listPods(s.ctx, lists...)
	if err = cmp.Or(calls.Wait(), err); err != nil {
		s.err = fmt.Errorf("look for room: %w", err)
	}
	s.add(pods...)
	for i, node := range nodes {
		s.allocatable[node.Name] = corev1.ResourceList{}
		maps.Copy(s.allocatable[node.Name], whole[i].Status.Allocatable)
	}
}

func (s *scheduler) fits(pod *corev1.Pod, node *corev1.Node) bool {
	allocatable, others := s.allocatable[node.Name], s.on[node.Name]
	if allocatable == nil {
		s.assume(fmt.Sprintf("There is room beyond the %d nodes that were looked at.", mostHosts))
		return true
	}
	wanted, ports := requests(pod), hostPorts(pod)
	for _, other := range others {
		for name, taken := range requests(other) {
			if sum, asked := wanted[name]; asked {
				sum.Add(taken)
				wanted[name] = sum
			}
		}
		if ports.HasAny(hostPorts(other).UnsortedList()...) {
			return false
		}
	}
	for name, sum := range wanted {
		if sum.Cmp(allocatable[name]) > 0 {
			return false
		}
	}
	return len(apartBy(pod, others)) == 0
}

// requests leaves out what is zero, which fits onto any node.
func requests(pod *corev1.Pod) corev1.ResourceList {
	all := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	maps.DeleteFunc(all, func(_ corev1.ResourceName, q resource.Quantity) bool { return q.IsZero() })
	all[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return all
}

func hostPorts(pod *corev1.Pod) sets.Set[int32] {
	ports := sets.New[int32]()
	for _, c := range pod.Spec.Containers {
		for _, port := range c.Ports {
			ports.Insert(port.HostPort)
		}
	}
	return ports.Delete(0)
}
