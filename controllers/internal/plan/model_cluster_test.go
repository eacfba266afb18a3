package plan_test

import (
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/plan"
	"github.com/offramp-dev/offramp/internal/request"
	"github.com/offramp-dev/offramp/internal/settings"
)

// reporter is what testing.T and rapid.T have in common.
type reporter interface {
	Helper()
	Fatalf(format string, args ...any)
	Logf(format string, args ...any)
}

// model is a cluster and its balancers in memory, at the default settings.
// Nodes are n1, n2 and so on; their instances are i-n1, i-n2.
type model struct {
	t        reporter
	now      time.Time
	settings settings.Settings

	objects
	// cache is what the leader's informers have seen of objects.
	cache     objects
	balancers []*balancer
	unfound   []v1alpha1.ServiceRef
	// broken nodes fail their health checks.
	broken map[string]bool
	// hooks has the instances that our lifecycle hook holds, by node.
	hooks map[string]*v1alpha1.LifecycleHook
	// placeholders and owedNotes are by departure.
	placeholders map[string]bool
	owedNotes    map[string]int

	// self is the pod that the leader runs in, if any.
	self types.UID
	// cloudSyncDue is set when the cloud controller has a node sync queued.
	cloudSyncDue bool
	serial       int
	// writes counts every change that offramp has made.
	writes int
}

type objects struct {
	nodes      map[string]plan.Node
	pods       map[types.UID]plan.Pod
	departures []v1alpha1.Departure
}

func (o objects) clone() objects {
	return objects{maps.Clone(o.nodes), maps.Clone(o.pods), slices.Clone(o.departures)}
}

type shape struct {
	kind   v1alpha1.BalancerKind
	policy v1alpha1.TrafficPolicy
}

var (
	nlbCluster = shape{v1alpha1.KindNLB, v1alpha1.PolicyCluster}
	nlbLocal   = shape{v1alpha1.KindNLB, v1alpha1.PolicyLocal}
	clbCluster = shape{v1alpha1.KindCLB, v1alpha1.PolicyCluster}
	clbLocal   = shape{v1alpha1.KindCLB, v1alpha1.PolicyLocal}
)

const drainingTime = 300 * time.Second

// newModel has Ready ingress pods p1, p2 and so on, one on each of the first nodes, behind every balancer.
func newModel(t reporter, nodes, pods int, shapes ...shape) *model {
	m := &model{
		t: t, now: time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC), settings: settings.Default(),
		objects: objects{nodes: map[string]plan.Node{}, pods: map[types.UID]plan.Pod{}},
		broken:  map[string]bool{}, hooks: map[string]*v1alpha1.LifecycleHook{}, placeholders: map[string]bool{}, owedNotes: map[string]int{},
	}
	for i, s := range shapes {
		name := fmt.Sprintf("web%d", i+1)
		b := &balancer{targets: map[string]*target{}, BalancerSpec: v1alpha1.BalancerSpec{
			BalancerRef:     v1alpha1.BalancerRef{Kind: s.kind, ID: name},
			Service:         v1alpha1.ServiceRef{Namespace: "ingress", Name: name, UID: types.UID(name), TrafficPolicy: s.policy},
			DrainingSeconds: int32(drainingTime / time.Second), ResetsUnhealthy: s.kind == v1alpha1.KindNLB,
		}}
		b.forget()
		m.balancers = append(m.balancers, b)
	}
	for i := range nodes {
		name := fmt.Sprintf("n%d", i+1)
		m.nodes[name] = plan.Node{Name: name, UID: types.UID(name), InstanceID: "i-" + name, CordonMode: settings.CordonImmediately}
		if i < pods {
			m.setReady(m.addPod(name), true)
		}
		for _, b := range m.balancers {
			b.targets["i-"+name] = &target{health: v1alpha1.HealthInitial}
		}
	}
	m.pass(0)
	m.runIn(10*time.Minute, time.Minute)
	return m
}

func (m *model) addPod(node string) types.UID {
	m.serial++
	pod := plan.Pod{UID: types.UID(fmt.Sprintf("p%d", m.serial)), NodeName: node, Hooked: true}
	for _, b := range m.balancers {
		pod.Services = append(pod.Services, b.Service.UID)
	}
	m.pods[pod.UID] = pod
	return pod.UID
}

func (m *model) changePod(uid types.UID, change func(*plan.Pod)) {
	if pod, ok := m.pods[uid]; ok {
		change(&pod)
		m.pods[uid] = pod
	}
}

func (m *model) setReady(uid types.UID, ready bool) {
	m.changePod(uid, func(p *plan.Pod) { p.Ready = ready })
}

func (m *model) changeNode(name string, change func(*plan.Node)) {
	if node, ok := m.nodes[name]; ok {
		before := node.Exclusion
		change(&node)
		m.nodes[name], m.cloudSyncDue = node, m.cloudSyncDue || before != node.Exclusion
	}
}

// pass lets time go by in AWS alone.
func (m *model) pass(d time.Duration) {
	m.now = m.now.Add(d)
	for _, b := range m.balancers {
		for id, t := range b.targets {
			if !runsPod(m.pods, id[len("i-"):]) {
				t.emptyAt = m.now
			}
			b.advance(t, m.serves(b, id[len("i-"):]), m.now, m.settings.Settle.For(b.Kind))
		}
	}
}

func (m *model) serves(b *balancer, node string) bool {
	if _, exists := m.nodes[node]; !exists || m.broken[node] {
		return false
	}
	for _, pod := range m.pods {
		if pod.NodeName == node && pod.Ready && !pod.Terminating {
			return true
		}
	}
	return !b.local()
}

// cloudSync registers every node that is not excluded, whoever took it out.
func (m *model) cloudSync() {
	m.cloudSyncDue = false
	for _, b := range m.balancers {
		for id, t := range b.targets {
			if node, exists := m.nodes[id[len("i-"):]]; !exists || node.Exclusion != plan.Nobody {
				b.deregister(id, m.now)
			} else if !t.health.Registered() {
				b.register(id, m.now)
				t.returnedAt = m.now
			}
		}
	}
}

func (m *model) cordon(nodes ...string) {
	for _, name := range nodes {
		m.changeNode(name, func(n *plan.Node) { n.Cordoned = true })
		m.addCause(v1alpha1.SubjectNode, name, request.Cordon(m.now))
	}
}

func (m *model) drain(nodes ...string) {
	for _, name := range nodes {
		m.cordon(name)
		m.addCause(v1alpha1.SubjectNode, name, request.Removal(v1alpha1.CauseEviction, m.now, m.settings.Holds.Eviction))
	}
}

func (m *model) uncordon(name string) {
	m.changeNode(name, func(n *plan.Node) { n.Cordoned = false })
	m.withdraw(name, v1alpha1.CauseCordon, v1alpha1.CauseEviction)
}

func (m *model) scaleIn(name string, globalTimeout time.Duration) {
	if m.hooks[name] == nil {
		m.hooks[name] = &v1alpha1.LifecycleHook{Group: "nodes", Name: "offramp", HardDeadline: metav1.NewTime(m.now.Add(globalTimeout))}
	}
	cause := request.Removal(v1alpha1.CauseLifecycleHook, m.now, min(m.settings.Holds.LifecycleHook, globalTimeout-10*time.Second))
	cause.Evictor = v1alpha1.EvictorOfframp
	m.addCause(v1alpha1.SubjectNode, name, cause)
}

func (m *model) terminate(name string) {
	delete(m.nodes, name)
	delete(m.hooks, name)
	maps.DeleteFunc(m.pods, func(_ types.UID, p plan.Pod) bool { return p.NodeName == name })
	m.cloudSyncDue = true
}

// roll is a ReplicaSet's try at deleting a pod.
func (m *model) roll(uid types.UID) {
	cause := request.Removal(v1alpha1.CauseRollout, m.now, m.settings.Holds.Rollout)
	cause.Controller = "replicaset"
	m.addCause(v1alpha1.SubjectPod, string(uid), cause)
}

func (m *model) startStopping(uid types.UID) {
	m.changePod(uid, func(p *plan.Pod) { p.Terminating = true })
	m.addCause(v1alpha1.SubjectPod, string(uid), request.Removal(v1alpha1.CauseTermination, m.now, m.settings.StopHook.Cap))
}

func (m *model) addCause(kind v1alpha1.SubjectKind, name string, cause v1alpha1.Cause) {
	if !slices.ContainsFunc(m.departures, func(d v1alpha1.Departure) bool { return d.Spec.Subject.Name == name && d.Open() }) {
		m.departures = append(m.departures, v1alpha1.Departure{
			ObjectMeta: metav1.ObjectMeta{
				Name: fmt.Sprintf("%02d-%s", len(m.departures), name), Finalizers: []string{v1alpha1.Finalizer},
				CreationTimestamp: metav1.NewTime(m.now.Truncate(time.Second)),
			},
			Spec: v1alpha1.DepartureSpec{Subject: v1alpha1.Subject{Kind: kind, Name: name, UID: types.UID(name)}},
		})
	}
	m.changeOpen(name, func(d *v1alpha1.Departure) {
		if d.Cause(cause.Type) == nil {
			d.Spec.Causes = append(d.Spec.Causes, cause)
		}
	})
}

func (m *model) withdraw(name string, causes ...v1alpha1.CauseType) {
	m.changeOpen(name, func(d *v1alpha1.Departure) {
		d.Spec.Causes = slices.DeleteFunc(d.Spec.Causes, func(c v1alpha1.Cause) bool { return slices.Contains(causes, c.Type) })
	})
}

func (m *model) deleteDeparture(name string) {
	m.changeOpen(name, func(d *v1alpha1.Departure) { d.DeletionTimestamp = &metav1.Time{Time: m.now} })
}

func (m *model) changeOpen(subject string, change func(*v1alpha1.Departure)) {
	for i, d := range m.departures {
		if d.Spec.Subject.Name == subject && d.Open() {
			changed := d.DeepCopy()
			change(changed)
			m.departures[i] = *changed
		}
	}
}

// of returns a subject's latest departure.
func (m *model) of(subject string) *v1alpha1.Departure {
	for i, d := range slices.Backward(m.departures) {
		if d.Spec.Subject.Name == subject {
			return &m.departures[i]
		}
	}
	m.t.Fatalf("%s has no departure", subject)
	return nil
}

// registered names the nodes that are registered with the first balancer.
func (m *model) registered() []string {
	var nodes []string
	for id, t := range m.balancers[0].targets {
		if t.health.Registered() {
			nodes = append(nodes, id[len("i-"):])
		}
	}
	return slices.Sorted(slices.Values(nodes))
}
