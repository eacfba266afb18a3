package core_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/request"
	"github.com/offramp-dev/offramp/internal/settings"
)

// reporter is what testing.T and rapid.T have in common.
type reporter interface {
	Helper()
	Fatalf(format string, args ...any)
	Logf(format string, args ...any)
}

// cluster is a cluster and its balancers in memory, at the default settings.
// Nodes are n1, n2 and so on; their instances are i-n1, i-n2.
type cluster struct {
	t        reporter
	now      time.Time
	settings settings.Settings

	objects
	// cache is what the leader's informers have seen of objects.
	cache     objects
	balancers []*balancer
	unfound   []model.Balancer
	// securityGroups are what the leader knows of them.
	securityGroups model.SecurityGroups
	// sawPartial is set once any claim has left a balancer out.
	sawPartial bool
	// refusesIsolation is a policy that keeps offramp from changing a pod's labels.
	refusesIsolation bool
	// broken nodes fail their health checks.
	broken map[string]bool
	// hooks has the instances that our lifecycle hook holds, by node.
	hooks map[string]*v1alpha1.LifecycleHook
	// placeholders and owedNotes are by departure.
	placeholders map[string]bool
	owedNotes    map[string]int
	// latches has the pods with the lowest deletion cost, and unwanted those that their controller is trying to delete.
	latches, unwanted map[types.UID]bool

	// minAvailable, unless zero, is that of a disruption budget over every pod.
	minAvailable int

	// watches is by departure, and witnessed is the agent's word on them all. A test with no agent has neither.
	watches   map[string][]v1alpha1.Watch
	witnessed v1alpha1.WitnessStatus
	// seenEmpty is set by a test in which a node's connections end before AWS's draining does.
	seenEmpty bool

	pausedUntil time.Time
	// outage is what the leader knows of.
	outage model.Outage

	// workers are the pods that are no ingress pods, and podsErr is why they cannot be listed.
	workers []*worker
	podsErr error

	// self is the pod that the leader runs in, if any.
	self types.UID
	// cloudSyncDue is set when the cloud controller has a node sync queued.
	cloudSyncDue bool
	serial       int
	// writes counts every change that offramp has made.
	writes int
	// revision counts the changes to objects, whoever has made them.
	revision int
	// silent saves the wording of a log that nobody reads.
	silent bool
}

func (m *cluster) logf(format string, args ...any) {
	if !m.silent {
		m.t.Logf("%s %s", m.now.Format("15:04:05.0"), fmt.Sprintf(format, args...))
	}
}

type objects struct {
	nodes      map[string]model.Node
	pods       map[types.UID]model.Pod
	departures []v1alpha1.Departure
}

func (o objects) clone() objects {
	return objects{maps.Clone(o.nodes), maps.Clone(o.pods), slices.Clone(o.departures)}
}

type shape struct {
	kind v1alpha1.BalancerKind
	// policy is empty for a balancer that reaches the pods directly.
	policy     v1alpha1.TrafficPolicy
	targetType string
}

var (
	nlbCluster = shape{v1alpha1.KindNLB, v1alpha1.PolicyCluster, v1alpha1.TargetTypeInstance}
	nlbLocal   = shape{v1alpha1.KindNLB, v1alpha1.PolicyLocal, v1alpha1.TargetTypeInstance}
	clbCluster = shape{v1alpha1.KindCLB, v1alpha1.PolicyCluster, v1alpha1.TargetTypeInstance}
	clbLocal   = shape{v1alpha1.KindCLB, v1alpha1.PolicyLocal, v1alpha1.TargetTypeInstance}
	clbHost    = shape{v1alpha1.KindCLB, "", v1alpha1.TargetTypeInstance}
	nlbIP      = shape{v1alpha1.KindNLB, "", v1alpha1.TargetTypeIP}
	albIP      = shape{v1alpha1.KindALB, "", v1alpha1.TargetTypeIP}
)

const drainingTime = 300 * time.Second

// newModel has Ready ingress pods p1, p2 and so on, one on each of the first nodes, behind every balancer.
func newModel(t reporter, nodes, pods int, shapes ...shape) *cluster {
	m := emptyModel(t)
	for _, s := range shapes {
		m.addBalancer(s)
	}
	for i := range nodes {
		if name := m.addNode(i + 1); i < pods {
			m.setReady(m.addPod(name), true)
		}
	}
	m.registerAll()
	m.pass(0)
	m.runIn(10*time.Minute, time.Minute)
	return m
}

func emptyModel(t reporter) *cluster {
	return &cluster{
		t: t, now: time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC), settings: settings.Default(),
		objects: objects{nodes: map[string]model.Node{}, pods: map[types.UID]model.Pod{}},
		broken:  map[string]bool{}, hooks: map[string]*v1alpha1.LifecycleHook{}, placeholders: map[string]bool{}, owedNotes: map[string]int{},
		latches: map[types.UID]bool{}, unwanted: map[types.UID]bool{},
	}
}

// addBalancer leads to every pod, and has no target registered yet.
func (m *cluster) addBalancer(s shape) *balancer {
	name := "web" + strconv.Itoa(len(m.balancers)+1)
	b := &balancer{targets: map[string]*target{}}
	b.BalancerSpec = v1alpha1.BalancerSpec{
		BalancerRef: v1alpha1.BalancerRef{Kind: s.kind, ID: name}, Source: v1alpha1.SourceService, TargetType: s.targetType,
		Service:         v1alpha1.ServiceRef{Namespace: "ingress", Name: name, UID: types.UID(name), TrafficPolicy: s.policy},
		DrainingSeconds: int32(drainingTime / time.Second), UnhealthyAfterSeconds: int32(checkTime / time.Second), ResetsUnhealthy: s.kind == v1alpha1.KindNLB,
	}
	if s == clbHost {
		b.Source, b.Service, b.Ports = v1alpha1.SourceGroup, v1alpha1.ServiceRef{}, []int32{80}
	}
	b.forget()
	m.balancers = append(m.balancers, b)
	for uid := range m.pods {
		if m.changePod(uid, func(p *model.Pod) { p.Behind = append(slices.Clip(p.Behind), b.Key()) }); b.byAddress() {
			b.targets[addressOf(uid)] = &target{health: v1alpha1.HealthGone}
		}
	}
	for _, node := range m.nodes {
		if !b.byAddress() {
			b.targets[node.InstanceID] = &target{health: v1alpha1.HealthGone}
		}
	}
	return b
}

func (m *cluster) addNode(number int) string {
	name := "n" + strconv.Itoa(number)
	m.nodes[name] = model.Node{Name: name, UID: types.UID(name), InstanceID: "i-" + name, CordonMode: settings.CordonImmediately}
	m.revision++
	for _, b := range m.balancers {
		if !b.byAddress() {
			b.targets["i-"+name] = &target{health: v1alpha1.HealthGone}
		}
	}
	return name
}

func (m *cluster) registerAll() {
	for _, b := range m.balancers {
		for _, t := range b.targets {
			if !b.byAddress() {
				t.health = v1alpha1.HealthInitial
			}
		}
	}
}

func (m *cluster) addPod(node string) types.UID {
	m.serial++
	pod := model.Pod{UID: types.UID("p" + strconv.Itoa(m.serial)), NodeName: node, Hooked: true}
	pod.Name, pod.Addresses, pod.Budgets = string(pod.UID), []string{addressOf(pod.UID)}, []types.UID{"budget"}
	for _, b := range m.balancers {
		pod.Behind = append(pod.Behind, b.Key())
		if b.byAddress() {
			b.targets[addressOf(pod.UID)] = &target{health: v1alpha1.HealthGone}
		}
	}
	m.pods[pod.UID] = pod
	m.revision++
	return pod.UID
}

func (m *cluster) changePod(uid types.UID, change func(*model.Pod)) {
	if pod, ok := m.pods[uid]; ok {
		before := pod
		change(&pod)
		if m.pods[uid] = pod; !samePod(&before, &pod) {
			m.revision++
		}
	}
}

// samePod compares what can change in a pod's life.
func samePod(a, b *model.Pod) bool {
	return a.UID == b.UID && a.IsolatedAt.Equal(b.IsolatedAt) && a.NodeName == b.NodeName && a.Ready == b.Ready && a.ReadySince.Equal(b.ReadySince) && a.Trouble == b.Trouble && a.LacksRoom == b.LacksRoom &&
		a.Terminating == b.Terminating && a.Replaced == b.Replaced && a.Surplus == b.Surplus && len(a.Behind) == len(b.Behind) &&
		a.Hooked == b.Hooked && a.Released == b.Released && a.Replaceable == b.Replaceable && a.DaemonSet == b.DaemonSet && a.Stateful == b.Stateful && a.OptedOut == b.OptedOut
}

func (m *cluster) setReady(uid types.UID, ready bool) {
	m.changePod(uid, func(p *model.Pod) {
		if p.Ready != ready {
			p.Ready, p.ReadySince = ready, m.now
		}
	})
}

// budgets is what the disruption controller makes of some pods.
func (m *cluster) budgets(pods map[types.UID]model.Pod) map[types.UID]model.Budget {
	allowed := -m.minAvailable
	for _, pod := range pods {
		if pod.Ready && !pod.Terminating {
			allowed++
		}
	}
	if m.minAvailable == 0 {
		allowed = math.MaxInt32
	}
	return map[types.UID]model.Budget{"budget": {Name: "ingress/budget", Allowed: max(allowed, 0)}}
}

// inZones turns cross-zone balancing off, and puts n1, n2 and so on in these zones.
func (m *cluster) inZones(zones ...string) {
	for i, zone := range zones {
		m.changeNode(fmt.Sprintf("n%d", i+1), func(n *model.Node) { n.Zone = zone })
	}
	for _, b := range m.balancers {
		b.CrossZoneOff = true
	}
}

func (m *cluster) changeNode(name string, change func(*model.Node)) {
	if node, ok := m.nodes[name]; ok {
		before := node
		if change(&node); node != before {
			m.nodes[name], m.cloudSyncDue = node, m.cloudSyncDue || before.Exclusion != node.Exclusion
			m.revision++
		}
	}
}

// pass lets time go by in AWS alone.
func (m *cluster) pass(d time.Duration) {
	for _, b := range m.balancers {
		m.syncAddresses(b)
	}
	m.now = m.now.Add(d)
	for _, b := range m.balancers {
		for id, t := range b.targets {
			if b.local() && !runsPod(m.pods, subjectOf(id)) {
				t.emptyAt = m.now
			}
			b.advance(t, t.health.Registered() && m.serves(b, subjectOf(id)), m.now, m.settings.Settle.For(b.Kind))
			if t.quietAt.Equal(m.now) && m.seenEmpty {
				t.drainedAt = m.now
			}
		}
	}
}

// serves is what a health check finds.
func (m *cluster) serves(b *balancer, subject string) bool {
	if b.wrongCheck {
		return false
	}
	if b.byAddress() {
		pod := m.pods[types.UID(subject)]
		return pod.Ready && !m.broken[pod.NodeName]
	}
	if _, exists := m.nodes[subject]; !exists || m.broken[subject] {
		return false
	}
	if !b.local() {
		return true
	}
	for _, pod := range m.pods {
		if pod.NodeName == subject && pod.Ready && (!pod.Terminating || len(b.Ports) > 0) {
			return true
		}
	}
	return false
}

// syncAddresses is the owner of ip targets. It acts only when the endpoints change, and then on all of them.
func (m *cluster) syncAddresses(b *balancer) {
	if !b.byAddress() {
		return
	}
	var endpoints []string
	for uid, pod := range m.pods {
		if pod.Ready && !pod.Terminating && len(pod.SwitchedOff) == 0 {
			endpoints = append(endpoints, addressOf(uid))
		}
	}
	if slices.Sort(endpoints); !slices.Equal(endpoints, b.endpoints) {
		b.endpoints = endpoints
		m.setMembers(b, func(id string) bool { return slices.Contains(endpoints, id) })
	}
}

// cloudSync registers every node that is not excluded, whoever took it out.
func (m *cluster) cloudSync() {
	m.cloudSyncDue = false
	for _, b := range m.balancers {
		if !b.byAddress() && !b.Source.Unowned() {
			m.setMembers(b, func(id string) bool {
				node, exists := m.nodes[subjectOf(id)]
				return exists && node.Exclusion == model.Nobody
			})
		}
	}
}

func (m *cluster) setMembers(b *balancer, wanted func(id string) bool) {
	for id, t := range b.targets {
		if !wanted(id) {
			b.deregister(id, m.now)
			t.ownerLeftAt, t.keptOut = m.now, !b.byAddress() && m.nodes[subjectOf(id)].Exclusion == model.Ours
		} else if !t.health.Registered() {
			b.register(id, m.now)
			t.returnedAt = m.now
		}
	}
}

func (m *cluster) cordon(nodes ...string) {
	for _, name := range nodes {
		m.changeNode(name, func(n *model.Node) { n.Cordoned = true })
		m.addCause(v1alpha1.SubjectNode, name, request.Cordon(m.now))
	}
}

func (m *cluster) drain(nodes ...string) {
	for _, name := range nodes {
		m.cordon(name)
		m.addCause(v1alpha1.SubjectNode, name, request.Removal(v1alpha1.CauseEviction, m.now, m.settings.Holds.Eviction))
	}
}

func (m *cluster) uncordon(name string) {
	m.changeNode(name, func(n *model.Node) { n.Cordoned = false })
	m.withdraw(name, v1alpha1.CauseCordon, v1alpha1.CauseEviction)
}

func (m *cluster) scaleIn(name string, globalTimeout time.Duration) {
	if m.hooks[name] == nil {
		m.hooks[name] = &v1alpha1.LifecycleHook{Group: "nodes", Name: "offramp", HardDeadline: metav1.NewTime(m.now.Add(globalTimeout))}
	}
	cause := request.Removal(v1alpha1.CauseLifecycleHook, m.now, min(m.settings.Holds.LifecycleHook, globalTimeout-10*time.Second))
	cause.Evictor = v1alpha1.EvictorOfframp
	m.addCause(v1alpha1.SubjectNode, name, cause)
}

// notice is AWS's word that it takes a node in so long. The test sees to that itself.
func (m *cluster) notice(name string, left time.Duration) {
	if m.nodes[name].HardDeadline.IsZero() {
		m.changeNode(name, func(n *model.Node) { n.HardDeadline = m.now.Add(left) })
	}
	m.addCause(v1alpha1.SubjectNode, name, request.OwnDrain(v1alpha1.CauseSpot, m.now, m.nodes[name].HardDeadline))
}

func (m *cluster) terminate(name string) {
	delete(m.nodes, name)
	delete(m.hooks, name)
	maps.DeleteFunc(m.pods, func(_ types.UID, p model.Pod) bool { return p.NodeName == name })
	m.cloudSyncDue = true
	m.revision++
}

// roll is a ReplicaSet's try at deleting a pod.
func (m *cluster) roll(uid types.UID) {
	cause := request.Removal(v1alpha1.CauseRollout, m.now, m.settings.Holds.Rollout)
	cause.Controller = "replicaset"
	m.addCause(v1alpha1.SubjectPod, string(uid), cause)
}

// evict is anyone's try at evicting a pod.
func (m *cluster) evict(uid types.UID) {
	m.addCause(v1alpha1.SubjectPod, string(uid), request.Removal(v1alpha1.CauseEviction, m.now, m.settings.Holds.Eviction))
}

func (m *cluster) tellToStop(uid types.UID) {
	m.changePod(uid, func(p *model.Pod) {
		if !p.Terminating {
			p.Terminating, p.TerminatingSince = true, m.now
		}
	})
}

// startStopping is a termination that the leader sees at once.
func (m *cluster) startStopping(uid types.UID) {
	m.tellToStop(uid)
	m.addCause(v1alpha1.SubjectPod, string(uid), request.Removal(v1alpha1.CauseTermination, m.now, m.settings.StopHook.Cap))
}

// open returns a subject's open departure, or nil.
func (m *cluster) open(subject string) *v1alpha1.Departure {
	for i := range m.departures {
		if d := &m.departures[i]; d.Spec.Subject.Name == subject && d.Open() {
			return d
		}
	}
	return nil
}

func (m *cluster) addCause(kind v1alpha1.SubjectKind, name string, cause v1alpha1.Cause) {
	if m.open(name) == nil {
		m.departures = append(m.departures, v1alpha1.Departure{
			ObjectMeta: metav1.ObjectMeta{
				Name: fmt.Sprintf("%02d-%s", len(m.departures), name), Finalizers: []string{v1alpha1.Finalizer},
				CreationTimestamp: metav1.NewTime(m.now.Truncate(time.Second)),
			},
			Spec: v1alpha1.DepartureSpec{Subject: v1alpha1.Subject{Kind: kind, Name: name, UID: types.UID(name)}},
		})
	}
	if m.open(name).Cause(cause.Type) == nil {
		m.changeOpen(name, func(d *v1alpha1.Departure) { d.Spec.Causes = append(d.Spec.Causes, cause) })
	}
}

func (m *cluster) withdraw(name string, causes ...v1alpha1.CauseType) {
	among := func(c v1alpha1.Cause) bool { return slices.Contains(causes, c.Type) }
	if d := m.open(name); d != nil && slices.ContainsFunc(d.Spec.Causes, among) {
		m.changeOpen(name, func(d *v1alpha1.Departure) { d.Spec.Causes = slices.DeleteFunc(d.Spec.Causes, among) })
	}
}

func (m *cluster) releaseByHand(name string) {
	m.changeOpen(name, func(d *v1alpha1.Departure) { d.Annotations = map[string]string{v1alpha1.ReleaseAnnotation: "true"} })
}

func (m *cluster) deleteDeparture(name string) {
	m.changeOpen(name, func(d *v1alpha1.Departure) { d.DeletionTimestamp = &metav1.Time{Time: m.now} })
}

func (m *cluster) changeOpen(subject string, change func(*v1alpha1.Departure)) {
	if d := m.open(subject); d != nil {
		*d = *d.DeepCopy()
		change(d)
		d.Generation++
		m.touch(d)
	}
}

func (m *cluster) touch(d *v1alpha1.Departure) {
	m.revision++
	d.ResourceVersion = strconv.Itoa(m.revision)
}

// of returns a subject's latest departure.
func (m *cluster) of(subject string) *v1alpha1.Departure {
	for i, d := range slices.Backward(m.departures) {
		if d.Spec.Subject.Name == subject {
			return &m.departures[i]
		}
	}
	m.t.Fatalf("%s has no departure", subject)
	return nil
}

// registered names the nodes or pods that are registered with the first balancer.
func (m *cluster) registered() []string {
	var nodes []string
	for id, t := range m.balancers[0].targets {
		if t.health.Registered() {
			nodes = append(nodes, subjectOf(id))
		}
	}
	return slices.Sorted(slices.Values(nodes))
}
