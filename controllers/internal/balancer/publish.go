package balancer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/lb"
)

// found is one balancer that a lead has led to.
type found struct {
	spec       v1alpha1.BalancerSpec
	attributes model.Attributes
	// service is nil where it leads to none.
	service *corev1.Service
}

// publish writes before it deletes. It keeps the Balancers of which it is unsure.
func (r *discovery) publish(ctx context.Context, all []found, unsure func(v1alpha1.BalancerSpec) bool) error {
	var list v1alpha1.BalancerList
	if err := r.Cached.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("list Balancers: %w", err)
	}
	stored := map[string]v1alpha1.Balancer{}
	for _, b := range list.Items {
		stored[b.Name] = b
	}
	var faults []error
	for _, f := range all {
		before, settle := stored[nameOf(f.spec)], &f.spec.Applied.Settle.Duration
		*settle = r.Settings.Raised(*settle, v1alpha1.LongestLag(before.Status.Lags))
		faults = append(faults, r.store(ctx, before, f.spec))
		delete(stored, nameOf(f.spec))
	}
	if err := errors.Join(faults...); err != nil {
		return fmt.Errorf("publish Balancers: %w", err)
	}
	for _, b := range stored {
		if !unsure(b.Spec) {
			faults = append(faults, client.IgnoreNotFound(r.Cached.Delete(ctx, b.DeepCopy())))
		}
	}
	return errors.Join(faults...)
}

// store creates a Balancer where the stored one is empty, and tells of a correction's new state.
func (r *discovery) store(ctx context.Context, stored v1alpha1.Balancer, spec v1alpha1.BalancerSpec) (err error) {
	before := stored.Spec.Correction
	switch {
	case stored.Name == "":
		b := v1alpha1.Balancer{ObjectMeta: metav1.ObjectMeta{Name: nameOf(spec)}, Spec: spec}
		err = r.Cached.Create(ctx, b.DeepCopy())
	case equality.Semantic.DeepEqual(stored.Spec, spec):
		return nil
	default:
		stored.Spec = spec
		err = r.Cached.Update(ctx, stored.DeepCopy())
	}
	if err == nil && spec.Correction != nil && (before == nil || before.State != spec.Correction.State) {
		r.events.Correction(r.Settings.Namespace, spec)
	}
	return client.IgnoreAlreadyExists(err)
}

func (r *discovery) balancers(ctx context.Context, leads []lead) (all []found, err error) {
	for _, l := range leads {
		if l.refusal != nil {
			continue
		}
		for _, b := range r.lookups[l.key()].found {
			service := l.service
			if service == nil && b.TargetType == v1alpha1.TargetTypeInstance {
				if service, err = r.serviceAt(ctx, b.Ports); err != nil {
					return nil, err
				}
			}
			all = append(all, found{r.spec(l, b, service), b.Attributes, service})
		}
	}
	return all, nil
}

func (r *discovery) spec(l lead, b lb.Balancer, service *corev1.Service) v1alpha1.BalancerSpec {
	spec := b.Spec()
	spec.Source = l.source
	var asked settings.Overrides
	if service == nil {
		spec.Ports = b.Ports
	} else {
		spec.Service = snapshot.ServiceRef(service)
		asked, _ = r.Settings.Overrides(service.Annotations)
	}
	spec.Applied = r.Settings.Applied(b.Ref.Kind, asked)
	if l.source == v1alpha1.SourceService {
		spec.Service.Balancers = int32(len(r.lookups[l.key()].found)) //nolint:gosec // it has at most 100 target groups
	}
	return spec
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
