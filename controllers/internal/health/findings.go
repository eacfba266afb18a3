package health

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/kube/placeholder"
	"github.com/offramp-dev/offramp/internal/status/doctor"
	"github.com/offramp-dev/offramp/internal/status/view"
)

// examination is the doctor's last reading of the cluster.
type examination struct {
	inventory doctor.Inventory
	at        time.Time
}

// findings reads the cluster again after the interval, or soon after a balancer has changed.
// It keeps the last reading through a failure.
func (r *Reporter) findings(ctx context.Context, gaps view.Gaps) ([]view.Finding, error) {
	if !r.Settings.Doctor.Enabled {
		return nil, nil
	}
	var list v1alpha1.BalancerList
	if err := r.Cached.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var balancers []v1alpha1.BalancerSpec
	for _, b := range list.Items {
		balancers = append(balancers, b.Spec)
	}
	slices.SortFunc(balancers, func(a, b v1alpha1.BalancerSpec) int { return cmp.Compare(a.ID, b.ID) })
	interval := r.Settings.Doctor.Interval
	if !equality.Semantic.DeepEqual(balancers, r.last.inventory.Balancers) {
		interval = min(interval, r.Settings.AWS.IdleInterval)
	}
	var err error
	if r.Clock.Since(r.last.at) >= interval {
		r.last.at = r.Clock.Now()
		err = r.readCluster(ctx, balancers)
	}
	inventory := r.last.inventory
	inventory.Groups, inventory.Offramp = r.groups, r.Settings
	inventory.Faults.Denied, inventory.Faults.WebhooksNotCalled = r.Metrics.Denied(), r.WebhooksUnreachable()
	inventory.Faults.NoAgent, inventory.Faults.PodSecurity = gaps.WatchedNodes == 0, gaps.PodSecurity
	inventory.Faults.Witness, inventory.Lags = gaps.Witness, doctor.LagsOf(list.Items)
	found := doctor.Examine(inventory).Findings
	return found[:min(len(found), maxFindings)], err
}

// maxFindings keeps the report well inside a ConfigMap's size.
const maxFindings = 500

func (r *Reporter) readCluster(ctx context.Context, balancers []v1alpha1.BalancerSpec) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	inventory, err := doctor.Cluster{
		Shared: r.Cached, Kube: r.Uncached, Namespaces: r.Settings.IngressNamespaces,
		ConfigMapNamespaces: append([]string{r.Settings.Namespace}, r.Settings.IngressNamespaces...),
	}.Read(ctx, balancers)
	if err != nil {
		return err
	}
	if r.Settings.Webhooks.Enabled && r.Settings.EnforcesNodes() {
		if refusal := r.Placeholders.Try(ctx); placeholder.Refused(refusal) {
			inventory.Faults.PlaceholderRefusal = refusal.Error()
		}
	}
	r.last.inventory = inventory
	return nil
}
