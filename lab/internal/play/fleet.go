package play

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lab/internal/removers"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/simnode"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

// actOnFleet takes the steps of AWS, and of the programs that remove nodes. taken is false for any other.
func (p *Play) actOnFleet(ctx context.Context, step scenario.Step) (taken bool, err error) {
	each := func(nodes []string, act func(node string) error) {
		for _, node := range nodes {
			err = errors.Join(err, act(node))
		}
	}
	switch r := (removers.Removers{Stage: p.Stage}); {
	case len(step.Launch) > 0:
		each(step.Launch, func(node string) error { return p.ScaleOut(ctx, node, !step.NeverJoins) })
	case len(step.ScaleIn) > 0:
		each(step.ScaleIn, func(node string) error { return p.scaleIn(ctx, step, node) })
	case step.ToWarmPool != "":
		err = p.Group.ReturnToPool(p.InstanceID(step.ToWarmPool))
	case len(step.Spot) > 0:
		each(step.Spot, func(node string) error { return p.Cloud.Reclaim(p.InstanceID(node), step.Late) })
	case len(step.Rebalance) > 0:
		each(step.Rebalance, func(node string) error { return p.Cloud.RecommendRebalance(p.InstanceID(node)) })
	case step.Maintenance != "":
		err = r.Maintain(ctx, step.Maintenance, step.After)
	case step.ReplaceRootVolume != "":
		err = r.ReplaceRootVolume(ctx, step.ReplaceRootVolume)
	case step.ZonalShift != "":
		err = p.shiftAway(ctx, step.ZonalShift)
	case step.Send != "":
		p.Cloud.Send(step.Send)
	case step.ForeignEvents > 0:
		err = p.Cloud.SendForeignEvents(step.ForeignEvents, stage.HookName)
	case step.Autoscaler != "":
		err = p.autoscaler(ctx, r, step)
	case step.Karpenter != "":
		err = p.neighbours.Karpenter(ctx, removers.Disruption{Node: step.Karpenter, Forced: step.Forced, Tainted: step.After, Limit: step.Limit})
	case step.Argo != "":
		err = p.neighbours.Argo(ctx, step.Argo)
	case step.Handler != "":
		err = r.Handler(ctx, step.Handler)
	case step.Kured != "":
		err = r.Kured(ctx, step.Kured)
	case len(step.Upgrade) > 0:
		err = r.Upgrade(ctx, step.Upgrade)
	case step.Managed != "":
		err = r.Managed(ctx, step.Managed, step.Limit)
	case step.ReplaceCordoned > 0:
		p.background(func(ctx context.Context) error { return r.ReplaceCordoned(ctx, step.ReplaceCordoned) })
	default:
		return false, nil
	}
	return true, err
}

// scaleIn with sleeps runs the drain script first, as a hook's handler would.
func (p *Play) scaleIn(ctx context.Context, step scenario.Step, node string) error {
	if p.With == stage.WithSleep && node != scenario.Oldest {
		if err := p.drain(ctx, step, node); err != nil {
			return err
		}
	}
	return p.ScaleIn(node, step.Because)
}

// shiftAway does what EKS does to the balancers and the nodes. It leaves the zone's pods in their EndpointSlices.
func (p *Play) shiftAway(ctx context.Context, zone string) error {
	if p.shifted != "" {
		p.Cloud.ShiftAway("")
		if _, err := p.Kubectl(ctx, "uncordon", "--selector", corev1.LabelTopologyZone+"="+p.shifted); err != nil {
			return err
		}
	}
	if p.shifted = ""; zone == scenario.NoZone {
		return nil
	}
	p.shifted = zone
	p.Cloud.ShiftAway(zone)
	_, err := p.Kubectl(ctx, "cordon", "--selector", corev1.LabelTopologyZone+"="+zone)
	return err
}

// autoscaler has nothing to do for a node that an earlier attempt has removed.
func (p *Play) autoscaler(ctx context.Context, r removers.Removers, step scenario.Step) error {
	if p.Cloud.Terminated(p.InstanceID(step.Autoscaler)) {
		return nil
	}
	err := r.Autoscaler(ctx, step.Autoscaler, step.After, step.Limit)
	switch {
	case step.GivesUp && errors.Is(err, removers.ErrAborted):
		return nil
	case step.GivesUp && err == nil && p.judgesOfframp():
		return fmt.Errorf("cluster-autoscaler did not give %s up", step.Autoscaler)
	}
	return err
}

func (p *Play) checkPods(s snapshot, e *scenario.Expectation) (err error) {
	for prefix, wanted := range e.Ready {
		err = errors.Join(err, inRange("Ready pods of "+prefix, &wanted, p.readyPods(s, prefix)))
	}
	for prefix, wanted := range e.Ended {
		ended := count(p.Fates(), func(fate simnode.Fate) bool { return strings.HasPrefix(fate.Pod, prefix) })
		err = errors.Join(err, inRange("ended pods of "+prefix, &wanted, ended))
	}
	return err
}

// checkFleet has what only offramp brings about.
func (p *Play) checkFleet(ctx context.Context, s snapshot, e *scenario.Expectation) error {
	tainted := count(s.nodes, func(n corev1.Node) bool {
		return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == v1alpha1.EvictingTaint })
	})
	errs := []error{
		inRange("tainted nodes", e.Tainted, tainted), inRange("cordoned nodes", e.Cordoned, count(s.nodes, func(n corev1.Node) bool { return n.Spec.Unschedulable })),
		inRange("queued messages", e.Queued, p.Cloud.Queued()), inRange("lifecycle hooks", e.Hooks, len(p.Group.Hooks())),
		inRange("protected instances", e.Protected, p.Group.Protected()),
	}
	for _, node := range e.Running {
		if p.Cloud.Terminated(p.InstanceID(node)) {
			errs = append(errs, fmt.Errorf("%s is terminated", node))
		}
	}
	for sample, wanted := range e.Metrics {
		if p.Offramp == nil {
			return errors.New("offramp is not running")
		}
		value, err := p.Offramp.Metric(ctx, sample)
		errs = append(errs, err, inRange(sample, &wanted, int(value)))
	}
	return errors.Join(errs...)
}
