// Package preview says what would come of a drain or a rollout. It reads the cluster, and leaves the rest to forecast.
// The commands, the HTTP API and the webhooks all go through it, so that they agree.
package preview

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/internal/core/words"
	"github.com/offramp-dev/offramp/internal/kube/remover"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/internal/preview/forecast"
	"github.com/offramp-dev/offramp/internal/status/view"
)

const maxNodes = 100

// Source is the way to a cluster.
type Source struct {
	// Cluster has the Nodes, Services and Namespaces, and may be a cache.
	Cluster client.Reader
	// Live is the API server.
	Live client.Reader
	// Cached is set where Cluster is offramp's cache, which keeps to ingressNamespaces.
	Cached bool
}

// Preview takes what offramp has stored, and changes nothing.
func (s Source) Preview(ctx context.Context, stored view.Snapshot, request view.PreviewRequest) (view.Preview, error) {
	switch {
	case stored.Report.Settings == nil:
		return view.Preview{}, fmt.Errorf("offramp has stored no report in the namespace %s; see whether it runs",
			stored.Namespace)
	case len(request.Nodes) > maxNodes:
		return view.Preview{}, fmt.Errorf("%d nodes are %w; a preview takes up to %d",
			len(request.Nodes), view.ErrTooMany, maxNodes)
	}
	r, err := s.newReading(ctx, stored)
	if err != nil {
		return view.Preview{}, err
	}
	var items []view.Forecast
	if request.Workload != "" {
		items, err = r.rollout(ctx, request.Namespace, request.Workload)
	} else {
		items, err = r.drains(ctx, request.Nodes)
	}
	return view.Preview{Items: items, Assumes: append(r.assumes,
		"No node is added. Room is judged by requests, taints, node affinity, host ports and anti-affinity.",
		"A new pod starts as fast as the newest one did, and an old one exits soon after its fixed waits.",
		"AWS is no slower than settle, and connections last for the whole draining time. The agent can end a hold sooner.",
	)}, err
}

// OfNode returns a function that previews one node's drain.
func (s Source) OfNode(
	read func(context.Context) (view.Snapshot, error),
) func(context.Context, string) (view.Forecast, error) {
	return func(ctx context.Context, node string) (view.Forecast, error) {
		stored, err := read(ctx)
		if err != nil {
			return view.Forecast{}, err
		}
		preview, err := s.Preview(ctx, stored, view.PreviewRequest{Nodes: []string{node}})
		if err != nil {
			return view.Forecast{}, err
		}
		return preview.Items[0], nil
	}
}

func (r *reading) drains(ctx context.Context, names []string) ([]view.Forecast, error) {
	r.assume("The nodes are cordoned, drained in turn by kubectl drain --ignore-daemonsets --delete-emptydir-data, " +
		"and then terminated.")
	if r.Cached && len(r.settings.IngressNamespaces) > 0 {
		r.assume("No PodDisruptionBudget outside ingressNamespaces refuses. offramp preview sees those too.")
	}
	var drains []forecast.Drain
	var lists []podList
	for _, name := range names {
		i := slices.IndexFunc(r.nodes, func(node corev1.Node) bool {
			return node.Name == name || name != "" && notice.InstanceID(node.Spec.ProviderID) == name
		})
		if i < 0 {
			return nil, fmt.Errorf("node %.80q was %w; use a name from kubectl get nodes, or an instance id",
				name, view.ErrNotFound)
		}
		node := &r.nodes[i]
		if !slices.ContainsFunc(drains, func(d forecast.Drain) bool { return d.Node == node.Name }) {
			drains, lists = append(drains, r.drainOf(node)), append(lists, podList{node: node.Name})
		}
	}
	moving, err := r.listPods(ctx, lists...)
	if err != nil {
		return nil, err
	}
	cluster, scheduler, err := r.cluster(ctx, moving, true)
	if err != nil {
		return nil, err
	}
	forecasts, err := forecast.Drains(ctx, cluster, drains)
	return forecasts, errors.Join(err, scheduler.err)
}

func (r *reading) drainOf(node *corev1.Node) forecast.Drain {
	cause := remover.Eviction(node, "", r.settings, r.stored.Now)
	r.assume(fmt.Sprintf(
		"A hold ends after %s at the latest, which is the remover's ceiling. A budget can block for longer.",
		words.Span(cause.Ceiling.Sub(cause.Since.Time))))
	if node.Labels[remover.ManagedGroupLabel] != "" {
		r.assume(fmt.Sprintf("You drain it yourself. EKS gives up on a node after %s.", words.Span(remover.ManagedDrain)))
	}
	return forecast.Drain{Node: node.Name, Eviction: cause}
}

func (r *reading) rollout(ctx context.Context, namespace, name string) ([]view.Forecast, error) {
	moving, err := r.listPods(ctx, podList{namespace: namespace})
	if err != nil {
		return nil, err
	}
	moving = slices.DeleteFunc(moving, func(pod *corev1.Pod) bool { return snapshot.WorkloadOf(pod) != name })
	cluster, scheduler, err := r.cluster(ctx, moving, false)
	if err != nil {
		return nil, err
	}
	workload := r.workloads[namespace+"/"+name]
	if workload == nil {
		return nil, fmt.Errorf("pods of %s were %w in the namespace %.63q; offramp coverage lists the workloads",
			name, view.ErrNotFound, namespace)
	}
	if kind, _, _ := strings.Cut(name, "/"); !slices.Contains([]string{"deployment", "daemonset", "statefulset"}, kind) {
		r.assume("It is rolled out as a Deployment with the default strategy is, with no steps or pauses.")
	}
	r.assume("Its pods are restarted as they are, and the new ones work.")
	r.assume(fmt.Sprintf("A hold ends after %s at the latest, which is the rollout's ceiling.", words.Span(workload.Hold)))
	one, err := forecast.Rollout(ctx, cluster, workload)
	return []view.Forecast{one}, errors.Join(err, scheduler.err)
}
