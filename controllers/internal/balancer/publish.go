package balancer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/internal/settings"
)

// publish writes before it deletes.
// It keeps the Balancers of a lead that cannot be followed, and of a source that is unread.
func (r *discovery) publish(ctx context.Context, leads []lead, unread []v1alpha1.Source) error {
	var list v1alpha1.BalancerList
	if err := r.Cached.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("list Balancers: %w", err)
	}
	stored := map[string]v1alpha1.Balancer{}
	for _, b := range list.Items {
		stored[b.Name] = b
	}
	var faults []error
	unanswered := map[string]bool{}
	for _, l := range leads {
		if l.refusal != nil {
			continue
		}
		unanswered[l.key()] = r.lookups[l.key()].found == nil
		specs, err := r.specs(ctx, l)
		faults = append(faults, err)
		for _, spec := range specs {
			faults = append(faults, r.store(ctx, stored[nameOf(spec)], spec))
			delete(stored, nameOf(spec))
		}
	}
	if err := errors.Join(faults...); err != nil {
		return fmt.Errorf("publish Balancers: %w", err)
	}
	for _, b := range stored {
		if !unanswered[keyOf(b.Spec)] && !slices.Contains(unread, b.Spec.Source) {
			faults = append(faults, client.IgnoreNotFound(r.Cached.Delete(ctx, b.DeepCopy())))
		}
	}
	return errors.Join(faults...)
}

// store creates a Balancer where the stored one is empty.
func (r *discovery) store(ctx context.Context, stored v1alpha1.Balancer, spec v1alpha1.BalancerSpec) error {
	switch {
	case stored.Name == "":
		b := &v1alpha1.Balancer{ObjectMeta: metav1.ObjectMeta{Name: nameOf(spec)}, Spec: spec}
		return client.IgnoreAlreadyExists(r.Cached.Create(ctx, b))
	case equality.Semantic.DeepEqual(stored.Spec, spec):
		return nil
	}
	stored.Spec = spec
	return r.Cached.Update(ctx, stored.DeepCopy())
}

func (r *discovery) specs(ctx context.Context, l lead) (specs []v1alpha1.BalancerSpec, err error) {
	found := r.lookups[l.key()].found
	for _, b := range found {
		spec := b.Spec()
		spec.Source = l.source
		service := l.service
		if service == nil && b.TargetType == v1alpha1.TargetTypeInstance {
			if service, err = r.serviceAt(ctx, b.Ports); err != nil {
				return nil, err
			}
		}
		var asked settings.Overrides
		if service == nil {
			spec.Ports = b.Ports
		} else {
			spec.Service = snapshot.ServiceRef(service)
			asked, _ = r.Settings.Overrides(service.Annotations)
		}
		spec.Applied = r.Settings.Applied(b.Ref.Kind, asked)
		if l.source == v1alpha1.SourceService {
			spec.Service.Balancers = int32(len(found)) //nolint:gosec // a load balancer has at most 100 target groups
		}
		specs = append(specs, spec)
	}
	return specs, nil
}

func nameOf(spec v1alpha1.BalancerSpec) string {
	prefix := spec.Service.Namespace + "-" + spec.Service.Name
	if spec.Service.Name == "" {
		// A target group's ARN ends in NAME/ID.
		prefix = path.Base(strings.TrimSuffix(spec.ID, "/"+path.Base(spec.ID)))
	}
	sum := sha256.Sum256([]byte(string(spec.Service.UID) + "/" + spec.ID))
	return strings.ToLower(fmt.Sprintf("%s-%s-%x", prefix, spec.Kind, sum[:4]))
}
