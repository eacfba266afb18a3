package corrections

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/correct"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// fieldOwner tells our annotation from one that someone else has set, or has since applied too.
const fieldOwner = client.FieldOwner("offramp")

// TargetGroups is what a correction needs of AWS.
type TargetGroups interface {
	Unhealthy(ctx context.Context, arn string) (_ model.Unhealthy, exists bool, _ error)
	Modify(ctx context.Context, arn string, changes ...v1alpha1.Change) error
}

// Corrector changes balancers, and keeps the ledger true.
type Corrector struct {
	*Ledger
	Uncached client.Reader
	AWS      TargetGroups
}

// Refused reports whether a write will fail until someone changes a policy.
func Refused(err error) bool {
	return errors.Is(err, model.ErrDenied) || apierrors.IsForbidden(err) || apierrors.IsInvalid(err) ||
		apierrors.IsBadRequest(err)
}

// Write stores the record, and only then makes the changes. service is the one on which they were decided.
func (c Corrector) Write(
	ctx context.Context, r correct.Record, changes []v1alpha1.Change, service *corev1.Service, now func() time.Time,
) error {
	first := c.Record(r.Balancer.ID) == nil
	err := c.put(ctx, r)
	if err != nil {
		return err
	}
	if r.Balancer.Kind == v1alpha1.KindCLB {
		err = c.annotate(ctx, service, changes...)
	} else {
		err = c.AWS.Modify(ctx, r.Balancer.ID, changes...)
	}
	switch {
	case err == nil:
		r.Writes, r.WrittenAt = r.Writes+1, now()
		return c.put(ctx, r)
	// After any other fault, the write may have been made all the same.
	case first && (Refused(err) || apierrors.IsConflict(err)):
		return errors.Join(err, c.forget(ctx, r.Balancer.ID))
	}
	return err
}

// Undo takes back what is still as offramp left it, and drops the record. It reports whether the balancer exists.
func (c Corrector) Undo(ctx context.Context, r correct.Record) (exists bool, err error) {
	service := &corev1.Service{}
	err = c.Uncached.Get(ctx, client.ObjectKey{Namespace: r.Service.Namespace, Name: r.Service.Name}, service)
	if client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("read Service %s/%s: %w", r.Service.Namespace, r.Service.Name, err)
	}
	switch exists, err = service.UID == r.Service.UID, nil; {
	case r.Balancer.Kind != v1alpha1.KindCLB:
		exists, err = c.undoGroup(ctx, r, service.Annotations)
	case exists && service.Annotations[v1alpha1.DrainingAnnotation] != "":
		err = c.annotate(ctx, service)
	}
	if err != nil {
		return exists, err
	}
	return exists, c.forget(ctx, r.Balancer.ID)
}

func (c Corrector) undoGroup(ctx context.Context, r correct.Record, annotations map[string]string) (bool, error) {
	now, exists, err := c.AWS.Unhealthy(ctx, r.Balancer.ID)
	if !exists {
		return false, err
	}
	for _, change := range correct.UndoGroup(r, now, annotations) {
		if err := c.AWS.Modify(ctx, r.Balancer.ID, change); err != nil {
			return true, err
		}
	}
	return true, nil
}

// annotate makes these the only annotations of ours. It fails if the Service has changed since it was read.
func (c Corrector) annotate(ctx context.Context, service *corev1.Service, changes ...v1alpha1.Change) error {
	ours := applycorev1.Service(service.Name, service.Namespace).
		WithUID(service.UID).WithResourceVersion(service.ResourceVersion)
	for _, change := range changes {
		ours.WithAnnotations(map[string]string{change.Key: change.To})
	}
	if err := c.writer.Apply(ctx, ours, fieldOwner); err != nil {
		return fmt.Errorf("annotate Service %s/%s: %w", service.Namespace, service.Name, err)
	}
	return nil
}
