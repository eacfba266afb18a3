package request

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

func TestATerminationThatADepartureSawThroughOpensNoOther(t *testing.T) {
	kinds := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(kinds); err != nil {
		t.Fatal(err)
	}
	began := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	subject := Pod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "cart", UID: "abcdef"}})
	for name, test := range map[string]struct {
		phase    v1alpha1.Phase
		finished time.Duration
		stale    bool
		want     string
	}{
		"it has seen the pod go":       {v1alpha1.PhaseDone, 0, false, "shop.cart-abcd-1"},
		"the cache does not know that": {v1alpha1.PhaseDone, 0, true, "shop.cart-abcd-1"},
		"it was called off":            {v1alpha1.PhaseCancelled, 0, false, "shop.cart-abcd-2"},
		"it ended before":              {v1alpha1.PhaseDone, -time.Second, false, "shop.cart-abcd-2"},
	} {
		first := &v1alpha1.Departure{ObjectMeta: metav1.ObjectMeta{Name: "shop.cart-abcd-1"}, Spec: v1alpha1.DepartureSpec{Subject: subject.Subject}}
		first.Status.Phase, first.Status.FinishedAt = test.phase, &metav1.MicroTime{Time: began.Add(test.finished)}
		kube := fake.NewClientBuilder().WithScheme(kinds).WithObjects(first).Build()
		var lags interceptor.Funcs
		if test.stale {
			lags.List = func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) error { return nil }
		}
		d, err := NewDirectDesk(interceptor.NewClient(kube, lags)).Add(t.Context(), subject, Removal(v1alpha1.CauseTermination, began, time.Minute))
		if err != nil || d.Name != test.want {
			t.Errorf("where %s, it gives %v and %+v", name, err, d)
		}
	}
}
