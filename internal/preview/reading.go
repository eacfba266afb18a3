package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/marks"
	"github.com/offramp-dev/offramp/internal/kube/placeholder"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/internal/preview/forecast"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/internal/status/view"
)

const callsAtOnce = 16

// reading is what one preview has read of the cluster.
type reading struct {
	Source
	stored   view.Snapshot
	settings *settings.Settings

	nodes      []corev1.Node
	services   []corev1.Service
	namespaces []corev1.Namespace
	budgets    []policyv1.PodDisruptionBudget
	policies   marks.PolicySelectors
	listed     *snapshot.Listed
	// workloads are by their names.
	workloads map[string]*forecast.Workload

	mu      sync.Mutex
	assumes []string
}

// fromItsCache spares etcd. A forecast can do with what was true a moment ago.
func fromItsCache() *client.ListOptions {
	return &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
}

func (s Source) newReading(ctx context.Context, stored view.Snapshot) (*reading, error) {
	r := &reading{Source: s, stored: stored, settings: stored.Report.Settings, workloads: map[string]*forecast.Workload{}}
	var (
		nodes      corev1.NodeList
		services   corev1.ServiceList
		namespaces corev1.NamespaceList
		budgets    policyv1.PodDisruptionBudgetList
		policies   networkingv1.NetworkPolicyList
		lists      errgroup.Group
	)
	for _, list := range []client.ObjectList{&nodes, &services, &namespaces, &budgets} {
		lists.Go(func() error { return s.Cluster.List(ctx, list, fromItsCache(), client.UnsafeDisableDeepCopy) })
	}
	// They only decide how a pod is held, so a preview can do without the right to list them.
	_ = s.Live.List(ctx, &policies, fromItsCache())
	if err := lists.Wait(); err != nil {
		return nil, fmt.Errorf("read the cluster: %w", err)
	}
	r.nodes, r.services, r.namespaces, r.budgets = nodes.Items, services.Items, namespaces.Items, budgets.Items
	r.policies = marks.PolicySelectorsOf(policies.Items)
	r.listed = snapshot.NewListed(r.settings, r.services, stored.Balancers)
	byNamespace := map[string][]policyv1.PodDisruptionBudget{}
	for _, budget := range r.budgets {
		byNamespace[budget.Namespace] = append(byNamespace[budget.Namespace], budget)
	}
	for i := range r.namespaces {
		r.listed.AddNamespace(&r.namespaces[i], byNamespace[r.namespaces[i].Name])
	}
	return r, nil
}

func (r *reading) assume(assumption string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.assumes, assumption) {
		r.assumes = append(r.assumes, assumption)
	}
}

// podList chooses pods. What is left empty takes all.
type podList struct {
	namespace, node string
	selector        labels.Selector
}

// listPods returns each pod that runs, or waits to, once.
func (r *reading) listPods(ctx context.Context, lists ...podList) ([]*corev1.Pod, error) {
	found := make([][]corev1.Pod, len(lists))
	var calls errgroup.Group
	calls.SetLimit(callsAtOnce)
	for i, list := range lists {
		calls.Go(func() (err error) {
			found[i], err = r.list(ctx, list)
			return err
		})
	}
	err := calls.Wait()
	var pods []*corev1.Pod
	seen := map[types.UID]bool{}
	for _, items := range found {
		for i := range items {
			if pod := &items[i]; !seen[pod.UID] && !snapshot.Stopped(pod) && !placeholder.Is(pod) {
				pods, seen[pod.UID] = append(pods, pod), true
			}
		}
	}
	return pods, err
}

func (r *reading) list(ctx context.Context, l podList) ([]corev1.Pod, error) {
	options := []client.ListOption{fromItsCache(), client.InNamespace(l.namespace)}
	if l.node != "" {
		options = append(options, client.MatchingFields{"spec.nodeName": l.node})
	}
	if l.selector != nil {
		options = append(options, client.MatchingLabelsSelector{Selector: l.selector})
	}
	var list corev1.PodList
	err := r.Live.List(ctx, &list, options...)
	if l.namespace != "" || !apierrors.IsForbidden(err) || len(r.settings.IngressNamespaces) == 0 {
		return list.Items, err
	}
	r.assume("Only the pods in ingressNamespaces matter. The others cannot be read.")
	for _, l.namespace = range r.settings.IngressNamespaces {
		pods, err := r.list(ctx, l)
		if list.Items = append(list.Items, pods...); err != nil {
			return nil, err
		}
	}
	return list.Items, nil
}

// cluster takes the pods that are to move, and adds all that bears on them.
func (r *reading) cluster(
	ctx context.Context, moving []*corev1.Pod, ofNodes bool,
) (forecast.Cluster, *scheduler, error) {
	c := forecast.Cluster{
		Snapshot: model.Snapshot{
			Now: r.stored.Now, Settings: r.settings, Nodes: make(map[string]model.Node, len(r.nodes)),
			Departures: r.stored.Departures,
		},
		Budgets: map[types.UID]forecast.Budget{}, Unreadable: map[v1alpha1.BalancerRef]error{},
		DeregistrationDenied: r.stored.Report.DeregistrationDenied, StandsAside: r.stored.StandsAside(),
	}
	for i := range r.nodes {
		c.Snapshot.Nodes[r.nodes[i].Name] = snapshot.Node(&r.nodes[i], r.settings, r.stored.Now)
	}
	for _, b := range r.budgets {
		c.Budgets[b.UID] = forecast.Budget{
			Name: b.Namespace + "/" + b.Name,
			// Its own count stops at zero, and is zero too where it has not been worked out.
			Spare: int(min(b.Status.DisruptionsAllowed, b.Status.CurrentHealthy-b.Status.DesiredHealthy)),
		}
	}
	for i := range r.stored.Balancers {
		if fault := view.Unreadable(&r.stored.Balancers[i]); fault != "" {
			c.Unreadable[r.stored.Balancers[i].Spec.BalancerRef] = errors.New(fault)
		}
	}
	c.Snapshot.Balancers, c.Snapshot.Unfound = r.listed.Balancers(moving, ofNodes)
	pods, err := r.withSiblings(ctx, moving, slices.Concat(c.Snapshot.Balancers, c.Snapshot.Unfound))
	if err != nil {
		return c, nil, fmt.Errorf("list pods: %w", err)
	}
	scheduler := r.newScheduler(ctx, pods)
	if err := r.readWorkloads(ctx, &c.Snapshot, moving, scheduler); err != nil {
		return c, nil, err
	}
	for _, pod := range pods {
		c.Pods = append(c.Pods, r.reduce(pod))
	}
	c.Scheduler = scheduler
	return c, scheduler, nil
}

// withSiblings adds the pods behind the balancers, and gives them all an order.
func (r *reading) withSiblings(
	ctx context.Context, moving []*corev1.Pod, balancers []model.Balancer,
) ([]*corev1.Pod, error) {
	var lists []podList
	asked := map[types.UID]bool{}
	for i := range balancers {
		switch service := r.listed.Service(balancers[i].Service.UID); {
		case asked[balancers[i].Service.UID]:
		case service == nil:
			for _, selector := range r.settings.PodSelectors() {
				lists = append(lists, podList{selector: selector})
			}
		case len(service.Spec.Selector) > 0 && r.settings.Covers(service.Namespace):
			lists = append(lists, podList{namespace: service.Namespace, selector: labels.SelectorFromSet(service.Spec.Selector)})
		}
		asked[balancers[i].Service.UID] = true
	}
	siblings, err := r.listPods(ctx, lists...)
	pods := slices.Concat(moving, siblings)
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return slices.CompactFunc(pods, func(a, b *corev1.Pod) bool { return a.UID == b.UID }), err
}
