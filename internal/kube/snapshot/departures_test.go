package snapshot

import (
	"context"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// noFieldSelectors answers as Kubernetes 1.30 does.
type noFieldSelectors struct{ client.Reader }

func (noFieldSelectors) List(_ context.Context, list client.ObjectList, options ...client.ListOption) error {
	if new(client.ListOptions).ApplyOptions(options).FieldSelector != nil {
		return apierrors.NewBadRequest("field label not supported: status.phase")
	}
	list.(*v1alpha1.DepartureList).Items = []v1alpha1.Departure{
		{Status: v1alpha1.DepartureStatus{Phase: v1alpha1.PhaseDone}}, {Status: v1alpha1.DepartureStatus{Phase: v1alpha1.PhaseWaiting}},
	}
	return nil
}

func TestUnfinishedDeparturesAreFoundWithNoFieldSelector(t *testing.T) {
	found, err := (&Observer{Uncached: noFieldSelectors{}}).Stored(t.Context())
	if err != nil || len(found) != 1 || found[0].Status.Phase != v1alpha1.PhaseWaiting {
		t.Errorf("it gives %v and %+v", err, found)
	}
}
