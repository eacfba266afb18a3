package claim

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/podcache"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/internal/settings"
)

var nodes = []string{"a", "b"}

// healthy is a balancer in which no deregistration shows yet.
type healthy struct{}

func (healthy) ReadAll(model.Reads) {}

func (healthy) Reading(v1alpha1.BalancerRef) model.Reading {
	reading := model.Reading{At: time.Now(), Members: map[v1alpha1.Target]model.Member{}}
	for _, name := range nodes {
		reading.Members[v1alpha1.Target{ID: "i-0" + name}] = model.Member{Health: v1alpha1.HealthHealthy, Since: reading.At.Add(-time.Hour)}
	}
	return reading
}

// seeing lists without selectors, and leaves out the departures that it has not heard of.
func seeing(store client.WithWatch, departures ...string) client.Client {
	return interceptor.NewClient(store, interceptor.Funcs{
		List: func(ctx context.Context, store client.WithWatch, list client.ObjectList, _ ...client.ListOption) error {
			err := store.List(ctx, list)
			if all, ok := list.(*v1alpha1.DepartureList); ok {
				all.Items = slices.DeleteFunc(all.Items, func(d v1alpha1.Departure) bool { return !slices.Contains(departures, d.Name) })
			}
			return err
		},
	})
}

// A lease does not stop an old leader. Here each of two has heard of only one cordon, and the floor allows one.
func TestAClaimRestsOnWhatIsStoredAndNotOnTheCache(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		t.Fatal(err)
	}
	objects := []client.Object{&v1alpha1.Balancer{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: v1alpha1.BalancerSpec{
		BalancerRef: v1alpha1.BalancerRef{Kind: v1alpha1.KindCLB, ID: "web"},
		Source:      v1alpha1.SourceSettings, TargetType: v1alpha1.TargetTypeInstance, DrainingSeconds: 300,
	}}}
	earlier := metav1.NewTime(time.Now().Add(-time.Minute))
	for _, name := range nodes {
		objects = append(objects, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)},
			Spec:       corev1.NodeSpec{ProviderID: "aws:///us-east-1a/i-0" + name, Unschedulable: true},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		}, &v1alpha1.Departure{
			ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID("of-" + name), CreationTimestamp: earlier, Finalizers: []string{v1alpha1.Finalizer}},
			Spec: v1alpha1.DepartureSpec{
				Subject: v1alpha1.Subject{Kind: v1alpha1.SubjectNode, Name: name, UID: types.UID(name)},
				Causes:  []v1alpha1.Cause{{Type: v1alpha1.CauseCordon}},
			},
		})
	}
	store := fake.NewClientBuilder().WithScheme(scheme).WithObjects(objects...).WithStatusSubresource(&v1alpha1.Departure{}).Build()

	for range 3 {
		for _, name := range nodes {
			leader := reconciler{&snapshot.Observer{
				Pods: podcache.New(nil), Cached: seeing(store, name), Uncached: seeing(store, nodes...), Settings: new(settings.Default()), Clock: clock.RealClock{},
			}, healthy{}}
			if _, err := leader.admit(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
	}

	var stored v1alpha1.DepartureList
	if err := store.List(t.Context(), &stored); err != nil {
		t.Fatal(err)
	}
	first, second := stored.Items[0].Status, stored.Items[1].Status
	if !first.Claim.Is(v1alpha1.ClaimConfirmed) || len(first.Targets) != 1 || !second.Claim.Is(v1alpha1.ClaimBlocked) {
		t.Errorf("the claims are %+v and %+v; want one confirmed, and the other blocked", first.Claim, second.Claim)
	}
}
