// Package balancer finds the cluster's balancers, corrects them, and publishes them as Balancer resources.
package balancer

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/notify"
	"github.com/offramp-dev/offramp/controllers/internal/wake"
	"github.com/offramp-dev/offramp/internal/aws/autoscaling"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/corrections"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/lb"
)

const (
	// secondLook follows a change of a Service, which its controller applies to AWS some time later.
	secondLook   = 15 * time.Second
	firstRetry   = time.Second
	maxRetry     = time.Minute
	longestRound = 5 * time.Second
)

// lookup is what AWS last said about one lead.
type lookup struct {
	version string
	due     time.Time
	retry   time.Duration
	// found is nil until a lookup succeeds, and outlasts later failures.
	found []lb.Balancer
	// at is when that lookup ended.
	at time.Time
	// among is how many target groups it was given its turn among, if it was.
	among int
	// deleted is set if AWS's last answer was that no balancer has the host name.
	deleted bool
}

// discovery has one queue key, so that one listing of the account serves every Service.
type discovery struct {
	*snapshot.Observer
	aws      *lb.Client
	monitor  *lb.Monitor
	groups   *autoscaling.Hooks
	bindings []*bindingWatch
	events   notify.Events
	lookups  map[string]lookup
	// ledger is nil until it has been read. failures are by the balancer's id.
	ledger   *corrections.Ledger
	failures map[string]failure
	// began is when it first ran.
	began time.Time
}

// Setup adds discovery, and the publishing of members, to the manager.
func Setup(
	mgr manager.Manager, observer *snapshot.Observer, aws *lb.Client, monitor *lb.Monitor, groups *autoscaling.Hooks,
	events notify.Events,
) error {
	kube, err := dynamic.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	r := &discovery{
		Observer: observer, aws: aws, monitor: monitor, groups: groups, events: events,
		lookups: map[string]lookup{}, failures: map[string]failure{},
	}
	options := wake.Options(1)
	// Within the call budget, a first look at hundreds of Services takes minutes.
	options.ReconciliationTimeout = 10 * time.Minute
	controller := builder.ControllerManagedBy(mgr).Named("discovery").WithOptions(options).
		Watches(&corev1.Service{}, wake.Always()).
		Watches(&v1alpha1.Balancer{}, wake.Always(), builder.WithPredicates(predicate.Funcs{UpdateFunc: mattersToDiscovery}))
	for _, resource := range bindingResources {
		watch := newBindingWatch(kube, resource)
		r.bindings, controller = append(r.bindings, watch), controller.WatchesRawSource(watch.source())
	}
	if err := controller.Complete(r); err != nil {
		return err
	}
	return errors.Join((&publisher{observer, monitor, observer.Clock.Now()}).setup(mgr), locator{observer}.setup(mgr))
}

// mattersToDiscovery skips the changes of a Balancer's members and pods, which come by the hundred in a rollout.
func mattersToDiscovery(e event.UpdateEvent) bool {
	before, after := e.ObjectOld.(*v1alpha1.Balancer), e.ObjectNew.(*v1alpha1.Balancer)
	return before.Generation != after.Generation ||
		!equality.Semantic.DeepEqual(before.Status.Conditions, after.Status.Conditions) ||
		v1alpha1.LongestLag(before.Status.Lags) != v1alpha1.LongestLag(after.Status.Lags)
}

func (r *discovery) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	r.began = cmp.Or(r.began, r.Clock.Now())
	leads, err := r.hostnameLeads(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	r.findHostnames(ctx, leads)
	byID, unread, err := r.idLeads(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	leads = append(leads, r.describeOthers(ctx, leads, byID)...)
	followed := map[string]lead{}
	for _, l := range leads {
		followed[l.key()] = l
	}
	maps.DeleteFunc(r.lookups, func(key string, _ lookup) bool { return followed[key].source == "" })

	// A lead that cannot be followed, or a source that is unread, says nothing of the balancers that it once led to.
	unsure := func(spec v1alpha1.BalancerSpec) bool {
		l, exists := followed[keyOf(spec)]
		return slices.Contains(unread, spec.Source) || exists && l.refusal == nil && r.lookups[l.key()].found == nil
	}
	all, err := r.balancers(ctx, leads)
	if err != nil {
		return reconcile.Result{}, err
	}
	steps, undecided := r.decide(ctx, all)
	if undecided != nil {
		// Protection does not depend on it.
		log.FromContext(ctx).Error(undecided, "Cannot correct any balancer")
	}
	err = r.publish(ctx, all, unsure)

	// Nothing tells us when the groups have been listed again.
	next := model.Earliest(r.correct(ctx, steps, unsure), r.Clock.Now().Add(r.Settings.AutoScaling.PollInterval))
	for _, l := range leads {
		if l := r.lookups[l.key()]; l.due.Before(next) {
			next = l.due
		}
	}
	return wake.At(model.Latest(next, r.Clock.Now()), err)
}

func (r *discovery) isDue(l lead) bool {
	known := r.lookups[l.key()]
	// The owner may have put a new target group in place of one that has gone.
	replaced := known.retry == 0 && slices.ContainsFunc(known.found, func(b lb.Balancer) bool {
		reading := r.monitor.Reading(b.Ref)
		return reading.Missing && reading.At.After(known.at)
	})
	return replaced || known.version != l.version() || !r.Clock.Now().Before(known.due)
}

func (r *discovery) findHostnames(ctx context.Context, leads []lead) {
	due := slices.DeleteFunc(slices.Clone(leads), func(l lead) bool { return !r.isDue(l) })
	var hostnames []string
	for _, l := range due {
		hostnames = append(hostnames, snapshot.Hostname(l.service))
	}
	findings := r.aws.Find(ctx, r.Settings.ClusterName, slices.Compact(slices.Sorted(slices.Values(hostnames))))
	// Those looked up together come due together, and share a listing again.
	now := r.Clock.Now()
	for _, l := range due {
		r.record(ctx, l, findings[snapshot.Hostname(l.service)], now)
	}
	var deleted []string
	for _, l := range leads {
		if r.lookups[l.key()].deleted {
			deleted = append(deleted, snapshot.Hostname(l.service))
		}
	}
	r.DeletedHostnames.Store(&deleted)
}

// describeOthers follows, and returns, the first lead to each balancer that is not known by a host name.
func (r *discovery) describeOthers(ctx context.Context, byHostname, byID []lead) (followed []lead) {
	known, began := map[string]bool{}, r.Clock.Now()
	for _, l := range byHostname {
		for _, b := range r.lookups[l.key()].found {
			known[b.Ref.ID] = true
		}
	}
	for _, l := range byID {
		if known[l.id] {
			continue
		}
		known[l.id], followed = true, append(followed, l)
		r.inherit(ctx, l)
		switch r.spreadOut(ctx, l); {
		// What has been found is published in the meantime.
		case !r.isDue(l), r.Clock.Since(began) > longestRound:
		case l.refusal != nil:
			r.record(ctx, l, lb.Finding{Err: l.refusal}, r.Clock.Now())
		default:
			r.record(ctx, l, r.aws.Describe(ctx, l.id), r.Clock.Now())
		}
	}
	return followed
}

// inherit lets a new leader look an earlier one's many target groups up in turn, and keep its budget for the holds.
func (r *discovery) inherit(ctx context.Context, l lead) {
	if _, known := r.lookups[l.key()]; known || l.service == nil {
		return
	}
	stored, _ := r.Balancers(ctx, l.id)
	groups, _ := r.AddressGroups(ctx)
	if groups > groupsPerLookup && len(stored) == 1 && stored[0].Spec.TargetType == v1alpha1.TargetTypeIP &&
		stored[0].Spec.Service.UID == l.service.UID {
		r.lookups[l.key()] = lookup{version: l.version(), due: r.nextLookup(l, r.Clock.Now(), groups)}
	}
}

// spreadOut gives a lookup a new turn if groups have been added since it got one, as they are at a first discovery.
func (r *discovery) spreadOut(ctx context.Context, l lead) {
	known := r.lookups[l.key()]
	if known.among == 0 || r.Clock.Now().Before(known.due) {
		return
	}
	if groups, _ := r.AddressGroups(ctx); groups > known.among {
		known.among, known.due = groups, r.nextLookup(l, known.at, groups)
		r.lookups[l.key()] = known
	}
}

func (r *discovery) nextLookup(l lead, last time.Time, groups int) time.Time {
	return nextTurn(l.key(), last, r.Settings.AWS.DiscoveryInterval, groups, groupsPerLookup)
}

func (r *discovery) record(ctx context.Context, l lead, finding lb.Finding, now time.Time) {
	known, wait := r.lookups[l.key()], r.Settings.AWS.DiscoveryInterval
	switch known.among = 0; {
	case finding.Err == nil:
		known.retry, known.found, known.at = 0, finding.Balancers, now
		ofNodes := slices.ContainsFunc(known.found, func(b lb.Balancer) bool { return b.TargetType != v1alpha1.TargetTypeIP })
		if r.justChanged(l, known.version) {
			wait = min(wait, secondLook)
		} else if groups, _ := r.AddressGroups(ctx); !ofNodes {
			known.among, wait = max(groups, 1), r.nextLookup(l, now, groups).Sub(now)
		}
	// A host name that is not AWS's belongs to some other kind of load balancer.
	case l.source == v1alpha1.SourceService && !v1alpha1.IsAWSHostname(snapshot.Hostname(l.service)):
	default:
		r.complain(ctx, l, finding.Err)
		known.retry = min(max(2*known.retry, firstRetry), maxRetry)
		wait = min(wait, known.retry)
	}
	// A failed call says nothing new of the same host name.
	known.deleted = errors.Is(finding.Err, lb.ErrNoSuchHostname) ||
		known.deleted && finding.Err != nil && known.version == l.version()
	known.version, known.due = l.version(), now.Add(wait)
	r.lookups[l.key()] = known
}

// justChanged reports whether a Service's controller may still be at work on its balancer.
func (r *discovery) justChanged(l lead, knownVersion string) bool {
	if l.service == nil || knownVersion != "" {
		return l.service != nil && knownVersion != l.version()
	}
	// A binding is made after its target group, and few of the Services that a new leader meets are new.
	return l.source == v1alpha1.SourceService && l.service.CreationTimestamp.After(r.began.Add(-secondLook))
}

func (r *discovery) complain(ctx context.Context, l lead, err error) {
	if l.service != nil {
		r.events.BalancerNotFound(l.service, err)
		return
	}
	log.FromContext(ctx).Error(err, "A balancer is not protected", "source", l.source)
	r.events.BalancerUnusable(r.Settings.Namespace, err)
}
