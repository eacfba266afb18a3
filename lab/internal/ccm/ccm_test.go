package ccm

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
)

func unreachable(context.Context, int32) (net.Conn, error) { return nil, net.ErrClosed }

// Were the imitation to repair a deregistration by itself, the lab could not notice a registration that offramp forgot.
func TestADeregisteredNodeReturnsOnlyWhenTheSetOfNodesChanges(t *testing.T) {
	for name, test := range map[string]struct {
		change func(other *corev1.Node)
		want   []string
	}{
		"nothing happens":         {func(*corev1.Node) {}, []string{"other"}},
		"another is cordoned":     {func(n *corev1.Node) { n.Spec.Unschedulable = true }, []string{"other"}},
		"another is tainted":      {func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: scaleDownTaint}} }, []string{"other"}},
		"another is not excluded": {func(n *corev1.Node) { n.Labels = map[string]string{corev1.LabelNodeExcludeBalancers: "false"} }, []string{"other"}},
		"another is excluded":     {func(n *corev1.Node) { n.Labels = map[string]string{corev1.LabelNodeExcludeBalancers: ""} }, []string{"taken out"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.balancer.Deregister(f.takenOut.Spec.ProviderID)
			changed := f.other.DeepCopy()
			test.change(changed)
			f.must(f.store.Update(changed))
			f.nodeChanged(f.other, changed)
			f.wantAfterSync(0, test.want...)
		})
	}
}

func TestAFailedSyncIsTriedAgainAfterAGrowingWait(t *testing.T) {
	f := newFixture(t)
	f.balancer.Deregister(f.takenOut.Spec.ProviderID)
	dead := f.addNode("dead")
	f.must(f.config.Cloud.Terminate(dead.Spec.ProviderID))
	f.nodeChanged(nil, dead)
	f.wantAfterSync(0, "other")
	f.wantAfterSync(5*time.Second, "other")
	// With no event, only a retry can notice.
	f.must(f.store.Delete(dead))
	f.wantAfterSync(14*time.Second, "other")
	f.wantAfterSync(15*time.Second, "other", "taken out")
}

func TestClassicDrainingIsWrittenAgainAtAStartAndAtAnyChangeOfTheService(t *testing.T) {
	annotate := func(key, value string) func(*fixture) {
		return func(f *fixture) {
			before := f.service.DeepCopy()
			f.service.Annotations[key] = value
			f.serviceChanged(before, f.service)
		}
	}
	for name, test := range map[string]struct {
		then   func(*fixture)
		drains bool
	}{
		"a node joins":       {func(f *fixture) { f.nodeChanged(nil, f.addNode("new")) }, true},
		"it restarts":        {func(f *fixture) { f.must(f.Restart()) }, false},
		"any annotation":     {annotate("team", "blue"), false},
		"draining's is true": {annotate("service.beta.kubernetes.io/aws-load-balancer-connection-draining-enabled", "true"), true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixtureOf(t, "")
			f.must(f.balancer.SetDraining(true, 0))
			test.then(f)
			f.sync(t.Context(), time.Time{})
			id := f.other.Spec.ProviderID
			f.balancer.Deregister(id)
			if drains := slices.Contains(f.balancer.Members(), cloud.Member{ID: id, State: cloud.Draining}); drains != test.drains {
				t.Errorf("the instance drains: %t, want %t", drains, test.drains)
			}
		})
	}
}

func TestTheSecurityGroupOfTheLastExcludedNodeShutsTheBalancerOut(t *testing.T) {
	f := newFixture(t)
	var dials atomic.Int32
	lone := f.addNodeWith("lone", func(context.Context, int32) (net.Conn, error) {
		dials.Add(1)
		return nil, net.ErrClosed
	})
	f.config.Cloud.SetSecurityGroup(lone.Spec.ProviderID, "ingress", nil)
	reached := func() bool {
		f.nodeChanged(nil, lone)
		f.sync(t.Context(), time.Time{})
		f.must(f.balancer.Register(lone.Spec.ProviderID))
		dials.Store(0)
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		f.balancer.WarmUp(ctx)
		return dials.Load() > 0
	}
	if !reached() {
		t.Error("a member is not reached")
	}
	lone.Labels = map[string]string{corev1.LabelNodeExcludeBalancers: "true"}
	if reached() {
		t.Error("an excluded node is still reached")
	}
}

// fixture is a controller with one balancer over two nodes. It syncs only when told to.
type fixture struct {
	*Controller
	t               *testing.T
	store           cache.Indexer
	balancer        *Balancer
	service         *corev1.Service
	takenOut, other *corev1.Node
}

func newFixture(t *testing.T) *fixture { return newFixtureOf(t, "nlb") }

func newFixtureOf(t *testing.T, kind string) *fixture {
	f := &fixture{t: t, store: cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)}
	aws, err := cloud.Start(cloud.Options{ClassicLag: time.Hour, RegistrationLag: time.Hour})
	f.must(err)
	t.Cleanup(aws.Close)
	services := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	f.Controller = &Controller{
		config: Config{Cloud: aws, Log: slog.New(slog.DiscardHandler)},
		due:    map[types.UID]bool{}, retries: map[types.UID]retry{}, balancers: map[types.UID]*Balancer{},
		nodes: corelisters.NewNodeLister(f.store), services: corelisters.NewServiceLister(services),
	}
	f.takenOut, f.other = f.addNode("taken out"), f.addNode("other")
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{UID: "0123456789abcdef0123456789abcdef", Annotations: map[string]string{"service.beta.kubernetes.io/aws-load-balancer-type": kind}},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 80, NodePort: 30080}}},
		Status:     corev1.ServiceStatus{LoadBalancer: corev1.LoadBalancerStatus{Ingress: []corev1.LoadBalancerIngress{{}}}},
	}
	f.must(services.Add(service))
	f.serviceChanged(nil, service)
	f.sync(t.Context(), time.Time{})
	f.balancer, f.service = f.Balancers()[0], service
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) addNode(name string) *corev1.Node { return f.addNodeWith(name, unreachable) }

func (f *fixture) addNodeWith(name string, dial cloud.DialFunc) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: f.config.Cloud.Launch(dial, nil)}}
	f.must(f.store.Add(node))
	return node
}

func (f *fixture) wantAfterSync(elapsed time.Duration, want ...string) {
	f.t.Helper()
	f.sync(f.t.Context(), time.Time{}.Add(elapsed))
	var got []string
	for _, node := range []*corev1.Node{f.other, f.takenOut} {
		if slices.Contains(f.balancer.Registered(), node.Spec.ProviderID) {
			got = append(got, node.Name)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Errorf("registered after %s (-want +got)\n%s", elapsed, diff)
	}
}
