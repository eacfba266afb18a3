// Package store reads what offramp has stored, from a cache or from the API server. The HTTP
// API, the metrics and the commands all go through it, so that they agree.
package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/internal/status/view"
)

const (
	// ReportKey is where the report's ConfigMap has it.
	ReportKey = "report.json"
	// staleLeases leaves room for one replica to take over from another.
	staleLeases = 3
)

// Reader reads for one namespace of offramp's.
type Reader struct {
	Kube      client.Reader
	Namespace string
	// NoLease is set where no leader is elected.
	NoLease bool
}

// Snapshot leaves out what the user may not read in offramp's namespace.
func (r Reader) Snapshot(ctx context.Context) (view.Snapshot, error) {
	var departures v1alpha1.DepartureList
	var balancers v1alpha1.BalancerList
	if err := r.Kube.List(ctx, &departures, client.UnsafeDisableDeepCopy); err != nil {
		return view.Snapshot{}, fmt.Errorf("list departures: %w", err)
	}
	if err := r.Kube.List(ctx, &balancers, client.UnsafeDisableDeepCopy); err != nil {
		return view.Snapshot{}, fmt.Errorf("list balancers: %w", err)
	}
	s := view.Snapshot{Now: time.Now(), Namespace: r.Namespace, Departures: departures.Items, Balancers: balancers.Items}
	var histories v1alpha1.HistoryList
	historiesErr := r.Kube.List(ctx, &histories, client.UnsafeDisableDeepCopy)
	s.Histories = histories.Items
	var report corev1.ConfigMap
	var lease coordinationv1.Lease
	var pauseErr, leaseErr error
	s.Pause, pauseErr = r.pause(ctx)
	reportErr := r.Kube.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: v1alpha1.ReportName}, &report)
	// One that cannot be read is as none, and the leader replaces it.
	_ = json.Unmarshal([]byte(report.Data[ReportKey]), &s.Report)
	if !r.NoLease {
		leaseErr = r.Kube.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: v1alpha1.LeaseName}, &lease)
	}
	if renewed := lease.Spec.RenewTime; renewed != nil {
		// A leader that stops cleanly leaves a term of 1 s.
		s.Leaderless = s.Now.Sub(renewed.Time) > staleLeases*time.Duration(
			max(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0), 5))*time.Second
	}
	return s, errors.Join(
		unlessAbsent(pauseErr), unlessAbsent(reportErr), unlessAbsent(leaseErr), unlessAbsent(historiesErr))
}

func unlessAbsent(err error) error {
	if apierrors.IsForbidden(err) || meta.IsNoMatchError(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// Node takes a name or an instance id, and returns nil if no Node has it.
func (r Reader) Node(ctx context.Context, name string) (*view.NodeIdentity, error) {
	identity := func(node *corev1.Node) *view.NodeIdentity {
		return &view.NodeIdentity{Name: node.Name, UID: node.UID, InstanceID: notice.InstanceID(node.Spec.ProviderID)}
	}
	var node corev1.Node
	if name == "" || strings.ContainsAny(name, "/%") || strings.Trim(name, ".") == "" {
		return nil, nil
	}
	err := r.Kube.Get(ctx, client.ObjectKey{Name: name}, &node)
	if err == nil {
		return identity(&node), nil
	}
	if !apierrors.IsNotFound(err) || notice.InstanceID(name) != name {
		return nil, client.IgnoreNotFound(err)
	}
	var nodes corev1.NodeList
	err = r.Kube.List(ctx, &nodes, client.UnsafeDisableDeepCopy)
	for i := range nodes.Items {
		if notice.InstanceID(nodes.Items[i].Spec.ProviderID) == name {
			return identity(&nodes.Items[i]), nil
		}
	}
	return nil, err
}
