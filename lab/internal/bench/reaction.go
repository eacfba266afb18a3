package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

func (r *run) reaction(ctx context.Context) error {
	f, err := newFleet(ctx, 1, 100, 4)
	if err != nil {
		return err
	}
	defer f.Close()
	const few, many = 20, 5
	toCall, toOpen, err := f.cordonInTurn(ctx, 0, few, 2*time.Second)
	if err != nil {
		return err
	}
	r.within(fmt.Sprintf("Cordon sent to first deregistration call, 4 balancers, p99 of %d", few), percentile(toCall, 99), 250*time.Millisecond)
	r.within(fmt.Sprintf("Due to hold open, 4 balancers, p95 of %d", few), percentile(toOpen, 95), 2*time.Second)
	if err := f.growBalancers(ctx, 20); err != nil {
		return err
	}
	if _, toOpen, err = f.cordonInTurn(ctx, few, many, 5*time.Second); err != nil {
		return err
	}
	r.within(fmt.Sprintf("Due to hold open, 20 balancers, p95 of %d", many), percentile(toOpen, 95), 10*time.Second)
	return errors.Join(r.unrelatedEvictions(ctx, f), f.Err())
}

// cordonInTurn takes one node after another, with a pause in which the call budget fills.
func (f *fleet) cordonInTurn(ctx context.Context, first, count int, pause time.Duration) (toCall, toOpen []time.Duration, err error) {
	if err := f.awaitRest(ctx); err != nil {
		return nil, nil, err
	}
	for i := first; i < first+count; i++ {
		sent := time.Now()
		if err := f.cordon(ctx, i); err != nil {
			return nil, nil, err
		}
		opened, openErr := f.awaitRelease(ctx, f.ids[i])
		took, err := firstDeregistration(ctx, f.Stage, sent)
		if err = errors.Join(openErr, err, sandbox.Sleep(ctx, pause)); err != nil {
			return nil, nil, err
		}
		// An NLB's settle is as long as its draining here, and a Classic balancer's is shorter.
		toCall, toOpen = append(toCall, took), append(toOpen, opened.Sub(f.due(f.ids[i])))
	}
	return toCall, toOpen, nil
}

// due is when the last balancer has drained an instance, and its settle is over.
func (f *fleet) due(id string) time.Time {
	const classicSettle = 2 * time.Second
	drained, settled := f.LastEvent(id+" drained from"), f.LastEvent(id+" deregistered from").Add(classicSettle)
	if settled.After(drained) {
		return settled
	}
	return drained
}

// awaitRelease returns when a watch saw it, as another replica would.
func (f *fleet) awaitRelease(ctx context.Context, id string) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	changes, err := f.Kube.Watch(ctx, &v1alpha1.DepartureList{}, client.MatchingFields{"metadata.name": id + "-1"})
	if err != nil {
		return time.Time{}, err
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		if d, ok := change.Object.(*v1alpha1.Departure); ok && d.Status.Release != nil && d.Status.Release.Reason == v1alpha1.ReasonDrained {
			return time.Now(), nil
		}
	}
	return time.Time{}, fmt.Errorf("%s was not released as drained", id)
}

// failover cordons a node the moment that the leader is gone. The slowest of a few rounds counts.
func (r *run) failover(ctx context.Context) error {
	f, err := newFleet(ctx, 2, 20, 2)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := f.awaitRest(ctx); err != nil {
		return err
	}
	node := 0
	for _, way := range []struct {
		name   string
		rounds int
		end    func(context.Context) error
		target time.Duration
	}{{"killed", 2, f.Offramp.KillLeader, 20 * time.Second}, {"stopped cleanly", 4, f.Offramp.StopLeader, 2 * time.Second}} {
		var samples []time.Duration
		for range way.rounds {
			if err := way.end(ctx); err != nil {
				return err
			}
			gone := time.Now()
			cordonErr := f.cordon(ctx, node)
			took, err := firstDeregistration(ctx, f.Stage, gone)
			_, releaseErr := f.awaitRelease(ctx, f.ids[node])
			if err = errors.Join(cordonErr, err, releaseErr, f.Offramp.Restart(ctx)); err != nil {
				return err
			}
			samples, node = append(samples, took), node+1
		}
		r.within(fmt.Sprintf("Leader %s to next deregistration, slowest of %d", way.name, way.rounds), slices.Max(samples), way.target)
	}
	return f.Err()
}
