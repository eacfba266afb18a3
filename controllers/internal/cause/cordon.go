package cause

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/wake"
	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/internal/kube/request"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/internal/settings"
)

// cordon makes up for a cordon that the webhook missed, and ends a drain's causes at an uncordon.
func (s *Signals) cordon(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	node := &corev1.Node{}
	if err := s.Cached.Get(ctx, req.NamespacedName, node); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if node.Spec.Unschedulable {
		return wake.At(time.Time{}, s.cordoned(ctx, node))
	}
	return wake.At(s.uncordoned(ctx, node))
}

func (s *Signals) cordoned(ctx context.Context, node *corev1.Node) error {
	instanceID := notice.InstanceID(node.Spec.ProviderID)
	if instanceID == "" {
		return nil
	}
	if mode, set := node.Annotations[v1alpha1.CordonAnnotation]; set && !settings.CordonMode(mode).Valid() {
		s.Events.InvalidCordonAnnotation(node)
	}
	if d, err := s.Departures.With(ctx, node.UID, v1alpha1.CauseCordon); d != nil || err != nil {
		return err
	}
	if same, err := s.cordonUnchanged(ctx, node); !same {
		return err
	}
	_, err := s.Departures.Add(ctx, request.Node(node.Name, node.UID, instanceID), request.Cordon(s.Clock.Now()))
	return err
}

func (s *Signals) uncordoned(ctx context.Context, node *corev1.Node) (time.Time, error) {
	open, err := s.Departures.Open(ctx, node.UID)
	if err != nil {
		return time.Time{}, err
	}
	for i := range open {
		d := &open[i]
		cause := d.Cause(v1alpha1.CauseCordon)
		if cause == nil {
			cause = d.Cause(v1alpha1.CauseEviction)
		}
		if cause == nil {
			continue
		}
		// The webhook records a cordon before the API server stores it.
		if due := cause.Since.Add(s.Settings.Holds.CauseGrace); s.Clock.Now().Before(due) {
			return due, nil
		}
		if same, err := s.cordonUnchanged(ctx, node); !same {
			return time.Time{}, err
		}
		if err := s.callOffEvictions(ctx, node.Name); err != nil {
			return time.Time{}, err
		}
		if err := s.Departures.Withdraw(ctx, d, v1alpha1.CauseCordon, v1alpha1.CauseEviction); err != nil {
			return time.Time{}, err
		}
	}
	return time.Time{}, nil
}

// cordonUnchanged checks the cache's word. If that was stale, the event that corrects it brings us back.
func (s *Signals) cordonUnchanged(ctx context.Context, cached *corev1.Node) (bool, error) {
	node := &corev1.Node{}
	if err := s.Uncached.Get(ctx, client.ObjectKeyFromObject(cached), node); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return node.UID == cached.UID && node.Spec.Unschedulable == cached.Spec.Unschedulable, nil
}

// callOffEvictions puts back the node's ingress pods that the drain had not got out yet.
func (s *Signals) callOffEvictions(ctx context.Context, nodeName string) error {
	snap, err := s.Snapshot(ctx, snapshot.OfNode(nodeName))
	if err != nil {
		return err
	}
	for i := range snap.Departures {
		d := &snap.Departures[i]
		if pod := snap.Pods[d.Spec.Subject.UID]; pod.NodeName == nodeName && !pod.Terminating && d.Open() {
			if err := s.Departures.Withdraw(ctx, d.DeepCopy(), v1alpha1.CauseEviction); err != nil {
				return err
			}
		}
	}
	return nil
}
