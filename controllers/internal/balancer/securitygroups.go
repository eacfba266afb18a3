package balancer

import (
	"context"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/offramp-dev/offramp/controllers/internal/wake"
	"github.com/offramp-dev/offramp/internal/aws/instances"
	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
)

// groupsLast is how long an instance is taken to keep its security groups.
const groupsLast = time.Hour

// securityGroups reads those of each node when it joins.
type securityGroups struct {
	*snapshot.Observer
	aws instances.Client
	// readAt is when every node was last read. Nothing is read before retryAt.
	readAt, retryAt time.Time
	retry           time.Duration
}

// SetupSecurityGroups keeps the observer's up to date, where offramp takes nodes out.
func SetupSecurityGroups(mgr manager.Manager, observer *snapshot.Observer, aws instances.Client) error {
	if !observer.Settings.EnforcesNodes() {
		return nil
	}
	observer.SecurityGroups.Store(&model.SecurityGroups{Unread: true})
	identified := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return e.ObjectOld.(*corev1.Node).Spec.ProviderID != e.ObjectNew.(*corev1.Node).Spec.ProviderID
	}}
	return builder.ControllerManagedBy(mgr).Named("securitygroups").WithOptions(wake.Options(1)).
		Watches(&corev1.Node{}, wake.Always(), builder.WithPredicates(identified)).
		Complete(&securityGroups{Observer: observer, aws: aws})
}

func (r *securityGroups) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	var nodes corev1.NodeList
	if err := r.Cached.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil || r.Clock.Now().Before(r.retryAt) {
		return wake.At(r.retryAt, err)
	}
	before, old := r.SecurityGroups.Load().Of, r.Clock.Since(r.readAt) >= groupsLast
	known, wanted := map[string][]string{}, []string{}
	for i := range nodes.Items {
		id := notice.InstanceID(nodes.Items[i].Spec.ProviderID)
		groups, read := before[id]
		if read {
			known[id] = groups
		}
		if id != "" && (!read || old) {
			wanted = append(wanted, id)
		}
	}
	read, err := r.aws.SecurityGroups(ctx, wanted)
	maps.Copy(known, read)
	r.SecurityGroups.Store(&model.SecurityGroups{Of: known})
	switch {
	// The doctor tells of it.
	case instances.Denied(err):
		r.retry = r.Settings.AWS.DiscoveryInterval
	case err != nil:
		log.FromContext(ctx).Error(err, "Cannot read the nodes' security groups")
		r.retry = min(max(2*r.retry, firstRetry), maxRetry)
	default:
		if r.retry = 0; old {
			r.readAt = r.Clock.Now()
		}
		return wake.At(r.readAt.Add(groupsLast), nil)
	}
	r.retryAt = r.Clock.Now().Add(r.retry)
	return wake.At(r.retryAt, nil)
}
