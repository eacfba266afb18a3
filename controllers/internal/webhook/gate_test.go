package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/notify"
	"github.com/offramp-dev/offramp/internal/kube/placeholder"
	"github.com/offramp-dev/offramp/internal/kube/podcache"
	"github.com/offramp-dev/offramp/internal/kube/request"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/internal/status/metrics"
	"github.com/offramp-dev/offramp/internal/status/store"
)

const instance = "i-0123456789abcdef0"

// cluster has a ReplicaSet with one of its three pods to spare, on a cordoned node. Its caches are instant, and its API server can be slow or fail.
type cluster struct {
	*Holds
	t      *testing.T
	store  client.WithWatch
	events *events.FakeRecorder
	delay  atomic.Int64
	fault  atomic.Pointer[error]
}

type indexer struct{ *fake.ClientBuilder }

func (i indexer) IndexField(_ context.Context, object client.Object, field string, values client.IndexerFunc) error {
	i.WithIndex(object, field, values)
	return nil
}

func inCluster(t *testing.T, test func(*cluster)) {
	log.SetLogger(logr.Discard())
	synctest.Test(t, func(t *testing.T) {
		s, kinds := settings.Default(), runtime.NewScheme()
		s.Namespace, s.LeaderElection.Enabled = "offramp", false
		builder := fake.NewClientBuilder().WithScheme(kinds)
		if err := errors.Join(scheme.AddToScheme(kinds), v1alpha1.AddToScheme(kinds), snapshot.Index(t.Context(), indexer{builder})); err != nil {
			t.Fatal(err)
		}
		c := &cluster{t: t, store: builder.WithObjects(objects()...).Build(), events: events.NewFakeRecorder(100)}
		reads, writes := c.clients()
		writer, _ := request.NewWriter(t.Context(), writes, reads, indexer{fake.NewClientBuilder().WithScheme(kinds)})
		c.Holds = &Holds{
			Observer:   &snapshot.Observer{Clock: clock.RealClock{}, Cached: c.store, Uncached: reads, Pods: c.podCache(), Settings: &s},
			Departures: writer, Placeholders: placeholder.Keeper{Kube: reads, Writer: writes, Settings: &s},
			Events: notify.Events{Recorder: c.events}, Metrics: metrics.New(store.Reader{Kube: c.store}),
		}
		test(c)
		time.Sleep(errandLimit)
	})
}

// listAndWatch has a reflector begin with a list, since the fake client cannot stream one.
type listAndWatch struct{ toolscache.ListWatch }

func (listAndWatch) IsWatchListSemanticsUnSupported() bool { return true }

func (c *cluster) podCache() *podcache.Cache {
	pods := podcache.New(func(s podcache.Selection) toolscache.ListerWatcher {
		return &listAndWatch{toolscache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
				list := &corev1.PodList{}
				return list, c.store.List(ctx, list, client.InNamespace(s.Namespace))
			},
			WatchFuncWithContext: func(ctx context.Context, _ metav1.ListOptions) (watch.Interface, error) {
				return c.store.Watch(ctx, &corev1.PodList{}, client.InNamespace(s.Namespace))
			},
		}}
	})
	pods.Follow(c.t.Context(), sets.New(podcache.Selection{Namespace: "web"}))
	synctest.Wait()
	return pods
}

func objects() []client.Object {
	ingress := map[string]string{v1alpha1.ProtectLabel: "true"}
	set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: "web", Name: "set", UID: "set"}, Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(2))}}
	all := []client.Object{
		set, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "web"}},
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node", UID: "node"}, Spec: corev1.NodeSpec{ProviderID: "aws:///a/" + instance, Unschedulable: true}},
		&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "offramp", Name: "offramp-" + instance, UID: "placeholder", Labels: map[string]string{v1alpha1.PlaceholderLabel: "true"}},
			Spec:       corev1.PodSpec{NodeName: "node"},
		},
		&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "web", Name: "web", UID: "web"}, Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Selector: ingress}},
		&v1alpha1.Balancer{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: v1alpha1.BalancerSpec{
			Source: v1alpha1.SourceService, TargetType: v1alpha1.TargetTypeInstance, Service: v1alpha1.ServiceRef{Namespace: "web", Name: "web", UID: "web"},
		}},
	}
	for _, name := range []string{"a", "b", "c"} {
		all = append(all, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "web", Name: name, UID: types.UID(name), Labels: ingress,
				OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))},
			},
			Spec:   corev1.PodSpec{NodeName: "node", Containers: []corev1.Container{{Name: "proxy"}}},
			Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
		})
	}
	return all
}

// clients returns one whose reads are calls, and one whose writes are. Their callers filter a list themselves, or need no filter here.
func (c *cluster) clients() (reads, writes client.Client) {
	call := func(ctx context.Context, do func() error) error {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Duration(c.delay.Load())):
		}
		if fault := c.fault.Load(); fault != nil {
			return *fault
		}
		return do()
	}
	reads = interceptor.NewClient(c.store, interceptor.Funcs{
		Get: func(ctx context.Context, store client.WithWatch, key client.ObjectKey, o client.Object, _ ...client.GetOption) error {
			return call(ctx, func() error { return store.Get(ctx, key, o) })
		},
		List: func(ctx context.Context, store client.WithWatch, list client.ObjectList, _ ...client.ListOption) error {
			return call(ctx, func() error { return store.List(ctx, list) })
		},
	})
	return reads, interceptor.NewClient(c.store, interceptor.Funcs{
		List: func(ctx context.Context, store client.WithWatch, list client.ObjectList, _ ...client.ListOption) error {
			return store.List(ctx, list)
		},
		Create: func(ctx context.Context, store client.WithWatch, o client.Object, _ ...client.CreateOption) error {
			return call(ctx, func() error { return store.Create(ctx, o) })
		},
	})
}

// A remover's request, by the path of its webhook and its pod.
type try struct{ path, namespace, pod string }

var (
	evictA, deleteA  = try{"/gate/eviction", "web", "a"}, try{"/gate/deletion", "web", "a"}
	evictPlaceholder = try{"/gate/eviction", "offramp", "offramp-" + instance}
	everyTry         = []try{evictA, deleteA, evictPlaceholder}
)

// passes fails the test if the answer takes longer than within.
func (c *cluster) passes(r try, within time.Duration) bool {
	c.t.Helper()
	req, pod := admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{Namespace: r.namespace, Name: r.pod}}, &corev1.Pod{}
	if err := c.store.Get(c.t.Context(), client.ObjectKey{Namespace: r.namespace, Name: r.pod}, pod); err != nil {
		c.t.Fatal(err)
	}
	req.Object.Raw, req.UserInfo.Username = []byte("{}"), retriers[0]
	req.OldObject.Raw, _ = json.Marshal(pod)
	began := time.Now()
	response := c.handlers()[r.path](c.t.Context(), req)
	if took := time.Since(began); took > within {
		c.t.Errorf("%v is answered after %s", r, took)
	}
	return response.Allowed
}

// passesAfter tries again and again, and returns when the request passed, or the limit.
func (c *cluster) passesAfter(r try, pause, limit time.Duration) time.Duration {
	c.t.Helper()
	began := time.Now()
	for time.Since(began) < limit && !c.passes(r, patience+glance) {
		time.Sleep(pause)
	}
	return min(time.Since(began), limit)
}

func (c *cluster) departures() []v1alpha1.Departure {
	list, err := c.Unfinished(c.t.Context())
	if err != nil {
		c.t.Fatal(err)
	}
	return list
}

// told checks the counter and the Events against each other.
func (c *cluster) told(lapse metrics.Lapse, want int) {
	c.t.Helper()
	registry := prometheus.NewRegistry()
	registry.MustRegister(c.Metrics)
	families, err := registry.Gather()
	counted := 0
	for _, family := range families {
		for _, sample := range family.GetMetric() {
			if family.GetName() == "offramp_unchecked_requests_total" && sample.GetLabel()[0].GetValue() == string(lapse) {
				counted += int(sample.GetCounter().GetValue())
			}
		}
	}
	if err != nil || counted != want || len(c.events.Events) != want {
		c.t.Fatalf("%d requests passed unchecked, and there are %d Events, not %d (%v)", counted, len(c.events.Events), want, err)
	}
	for range want {
		if event := <-c.events.Events; !strings.HasPrefix(event, "Warning PassedUnchecked ") {
			c.t.Errorf("the Event is %q", event)
		}
	}
}

func TestAHoldThatHasBegunIsAnsweredFromMemory(t *testing.T) {
	for _, r := range everyTry {
		inCluster(t, func(c *cluster) {
			if c.passes(r, 0) {
				c.t.Fatalf("%v is not held", r)
			}
			c.delay.Store(int64(3 * time.Second))
			if c.passes(r, glance) {
				c.t.Errorf("%v passes at a slow call", r)
			}
			c.fault.Store(new(errors.New("connection refused")))
			if after := c.passesAfter(r, time.Second, time.Hour); after < 7*time.Minute || after > 11*time.Minute {
				c.t.Errorf("%v passes after %s of failing calls, and not at its ceiling", r, after)
			}
			c.told(metrics.Fault, 0)
		})
	}
}

func TestAHoldBeginsOnASlowAPIServer(t *testing.T) {
	for _, r := range everyTry {
		inCluster(t, func(c *cluster) {
			c.delay.Store(int64(3 * time.Second))
			if after := c.passesAfter(r, 5*time.Second, 2*errandLimit); after < 2*errandLimit || len(c.departures()) == 0 {
				c.t.Errorf("%v passes after %s, with %d departures", r, after, len(c.departures()))
			}
			c.told(metrics.Fault, 0)
		})
	}
}

func TestAHoldThatCannotBeRecordedEndsAndIsToldOf(t *testing.T) {
	const pause = 5 * time.Second
	for fault, want := range map[error]time.Duration{
		errors.New("connection refused"):                                        errandLimit,
		apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("quota")): 0,
	} {
		for _, r := range everyTry {
			inCluster(t, func(c *cluster) {
				c.fault.Store(&fault)
				if after := c.passesAfter(r, pause, time.Hour); after < want || after > want+pause {
					c.t.Errorf("at %q, %v passes after %s", fault, r, after)
				}
				c.told(metrics.Fault, 1)
			})
		}
	}
}

func TestAHoldForOneCauseOutlastsAFailureToRecordAnother(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.passes(deleteA, 0)
		c.fault.Store(new(errors.New("connection refused")))
		if after := c.passesAfter(evictA, 5*time.Second, 3*errandLimit); after < 3*errandLimit {
			c.t.Errorf("the eviction passes after %s", after)
		}
	})
}

func TestAWorkloadThatEndsGetsThroughASlowAPIServerHoweverItBacksOff(t *testing.T) {
	for _, held := range []bool{false, true} {
		for _, pause := range []time.Duration{time.Second, 90 * time.Second} {
			inCluster(t, func(c *cluster) {
				if held {
					c.passes(deleteA, 0)
				}
				set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: "web", Name: "set"}}
				if err := c.store.Patch(c.t.Context(), set, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"replicas": 0}}`))); err != nil {
					c.t.Fatal(err)
				}
				c.delay.Store(int64(3 * time.Second))
				if after := c.passesAfter(deleteA, pause, time.Hour); after > 2*pause+10*time.Second {
					c.t.Errorf("held %t, and with tries every %s, it passes after %s", held, pause, after)
				}
				c.told(metrics.Fault, 0)
			})
		}
	}
}

func TestOnlyAsManyPodsAsMustGoAreLatchedOnASlowAPIServer(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.delay.Store(int64(3 * time.Second))
		for i := range 30 {
			if r := (try{deleteA.path, "web", fmt.Sprintf("%c", 'a'+i%3)}); c.passes(r, patience) {
				c.t.Errorf("%v passes", r)
			}
			time.Sleep(time.Second)
		}
		if n := len(c.departures()); n != 1 {
			c.t.Errorf("%d pods are latched", n)
		}
	})
}

func TestWithNoLeaderARequestPassesAndIsToldOf(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.Settings.LeaderElection.Enabled = true
		if err := c.store.Create(c.t.Context(), &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: "offramp", Name: v1alpha1.LeaseName},
			Spec:       coordinationv1.LeaseSpec{RenewTime: new(metav1.NowMicro())},
		}); err != nil {
			c.t.Fatal(err)
		}
		c.delay.Store(int64(3 * time.Second))
		if after, lapse := c.passesAfter(evictA, time.Second, time.Hour), staleLeases*c.Settings.LeaderElection.LeaseDuration; after < lapse || after > lapse+10*time.Second {
			c.t.Errorf("it passes after %s", after)
		}
		c.told(metrics.NoLeader, 1)
	})
}

func TestTheStopHookOfARestartingContainerIsAnsweredOnASlowAPIServer(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.delay.Store(int64(3 * time.Second))
		for _, want := range []bool{false, true} {
			began := time.Now()
			if mayStop, err := c.mayStop(c.t.Context(), "stop", "a", c.releases); err != nil || mayStop != want || time.Since(began) > patience {
				c.t.Errorf("mayStop is %t after %s (%v)", mayStop, time.Since(began), err)
			}
			time.Sleep(3 * time.Second)
		}
	})
}

func TestOnlyOfframpsAccountCanSayThatAnEvictionIsItsOwn(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.Account = "offramp"
		for _, caller := range []string{"someone", c.Account} {
			req := admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{Namespace: "web", Name: "a"}}
			req.Object.Raw, req.UserInfo.Username = []byte(`{"metadata": {"annotations": {"`+v1alpha1.OwnEvictionAnnotation+`": "true"}}}`), caller
			if passed := c.handlers()["/gate/eviction"](c.t.Context(), req).Allowed; passed != (caller == c.Account) {
				c.t.Errorf("the eviction by %s passes: %t", caller, passed)
			}
		}
	})
}
