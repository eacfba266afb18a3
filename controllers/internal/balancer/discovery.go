// Package balancer finds the balancers behind Services and publishes them, with
// their members, as Balancer resources.
package balancer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/notify"
	"github.com/offramp-dev/offramp/controllers/internal/observe"
	"github.com/offramp-dev/offramp/controllers/internal/wake"
	"github.com/offramp-dev/offramp/lb"
)

const (
	// secondLook follows a change of a Service, which its controller applies to AWS some time later.
	secondLook = 15 * time.Second
	firstRetry = time.Second
	maxRetry   = time.Minute
)

// lookup is what AWS last said about one Service.
type lookup struct {
	// version is the Service's resourceVersion that was looked up.
	version string
	due     time.Time
	retry   time.Duration
	// specs is nil until a lookup succeeds, and outlasts later failures.
	specs []v1alpha1.BalancerSpec
}

// discovery has one queue key, so that one listing of the account serves every Service.
type discovery struct {
	*observe.Observer
	aws     *lb.Client
	events  notify.Events
	lookups map[types.UID]lookup
}

// Setup adds discovery, and the publishing of members, to the manager.
func Setup(mgr manager.Manager, observer *observe.Observer, aws *lb.Client, monitor *lb.Monitor, events notify.Events) error {
	options := wake.Options(1)
	// Within the call budget, a first look at hundreds of Services takes minutes.
	options.ReconciliationTimeout = 10 * time.Minute
	err := builder.ControllerManagedBy(mgr).Named("discovery").WithOptions(options).
		Watches(&corev1.Service{}, wake.Always()).
		Watches(&v1alpha1.Balancer{}, wake.Always()).
		Complete(&discovery{Observer: observer, aws: aws, events: events, lookups: map[types.UID]lookup{}})
	if err != nil {
		return err
	}
	return (&publisher{observer, monitor}).setup(mgr)
}

func (r *discovery) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	services, err := r.Services(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	provisioned := map[types.UID]*corev1.Service{}
	for i := range services {
		if observe.Hostname(&services[i]) != "" {
			provisioned[services[i].UID] = &services[i]
		}
	}
	maps.DeleteFunc(r.lookups, func(uid types.UID, _ lookup) bool { return provisioned[uid] == nil })
	r.lookUp(ctx, provisioned)

	var next time.Time
	for _, l := range r.lookups {
		if next.IsZero() || l.due.Before(next) {
			next = l.due
		}
	}
	return wake.At(next, r.publish(ctx))
}

func (r *discovery) lookUp(ctx context.Context, provisioned map[types.UID]*corev1.Service) {
	var due []*corev1.Service
	var hostnames []string
	for uid, service := range provisioned {
		if l := r.lookups[uid]; l.version != service.ResourceVersion || !time.Now().Before(l.due) {
			due, hostnames = append(due, service), append(hostnames, observe.Hostname(service))
		}
	}
	if len(due) == 0 {
		return
	}
	findings := r.aws.Find(ctx, r.Settings.ClusterName, slices.Compact(slices.Sorted(slices.Values(hostnames))))
	// Those looked up together come due together, and share a listing again.
	now := time.Now()
	for _, service := range due {
		r.lookups[service.UID] = r.next(r.lookups[service.UID], service, findings[observe.Hostname(service)], now)
	}
}

func (r *discovery) next(l lookup, service *corev1.Service, finding lb.Finding, now time.Time) lookup {
	wait := r.Settings.AWS.DiscoveryInterval
	switch {
	case finding.Err == nil:
		l.retry, l.specs = 0, nil
		for _, b := range finding.Balancers {
			l.specs = append(l.specs, v1alpha1.BalancerSpec{
				BalancerRef: b.Ref, Service: observe.ServiceRef(service, len(finding.Balancers)),
				TargetType: b.TargetType, DrainingSeconds: b.DrainingSeconds, ResetsUnhealthy: b.ResetsUnhealthy,
			})
		}
		if l.version != service.ResourceVersion {
			wait = min(wait, secondLook)
		}
	// A host name that is not AWS's belongs to some other kind of load balancer.
	case lb.IsHostname(observe.Hostname(service)):
		r.events.BalancerNotFound(service, finding.Err)
		l.retry = min(max(2*l.retry, firstRetry), maxRetry)
		wait = min(wait, l.retry)
	}
	l.version, l.due = service.ResourceVersion, now.Add(wait)
	return l
}

// publish writes before it deletes, and keeps the Balancers of a Service that cannot be looked up.
func (r *discovery) publish(ctx context.Context) error {
	var list v1alpha1.BalancerList
	if err := r.Cached.List(ctx, &list); err != nil {
		return fmt.Errorf("list Balancers: %w", err)
	}
	stale := map[string]v1alpha1.Balancer{}
	for _, b := range list.Items {
		if l, exists := r.lookups[b.Spec.Service.UID]; !exists || l.specs != nil {
			stale[b.Name] = b
		}
	}
	var err error
	for _, l := range r.lookups {
		for _, spec := range l.specs {
			name := nameOf(spec)
			b, exists := stale[name]
			delete(stale, name)
			if !exists {
				err = errors.Join(err, client.IgnoreAlreadyExists(r.Cached.Create(ctx, &v1alpha1.Balancer{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})))
			} else if b.Spec != spec {
				b.Spec = spec
				err = errors.Join(err, r.Cached.Update(ctx, &b))
			}
		}
	}
	if err != nil {
		return fmt.Errorf("publish Balancers: %w", err)
	}
	for _, b := range stale {
		err = errors.Join(err, client.IgnoreNotFound(r.Cached.Delete(ctx, &b)))
	}
	return err
}

func nameOf(spec v1alpha1.BalancerSpec) string {
	sum := sha256.Sum256([]byte(string(spec.Service.UID) + "/" + spec.ID))
	return fmt.Sprintf("%s-%s-%s-%x", spec.Service.Namespace, spec.Service.Name, strings.ToLower(string(spec.Kind)), sum[:4])
}
