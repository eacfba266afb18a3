package balancer

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/correct"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/corrections"
)

// correctingTime bounds the writes of one pass, so that a first run in a large cluster keeps no new Service waiting.
const correctingTime = 5 * time.Second

// failure is a balancer's latest write or undo, and the wait that followed it.
type failure struct {
	correct.Failure
	wait time.Duration
}

// decided has the step of each balancer, by its id.
type decided map[string]decision

type decision struct {
	correct.Step
	balancer correct.Balancer
	lead     string
	service  *corev1.Service
}

// decide gives each balancer the correction that it is to show. It returns nil where offramp may change nothing.
func (r *discovery) decide(ctx context.Context, all []found) (decided, error) {
	if r.Settings.ReadOnly() {
		return nil, nil
	}
	var err error
	if r.ledger == nil {
		if r.ledger, err = corrections.Open(ctx, r.Uncached, r.Cached, r.Settings.Namespace); err != nil {
			return nil, err
		}
	}
	// Where two Services name one balancer, always the same one decides.
	slices.SortStableFunc(all, func(a, b found) int { return cmp.Compare(a.spec.Service.UID, b.spec.Service.UID) })
	steps, snap := decided{}, sync.OnceValues(func() (model.Snapshot, error) { return r.Snapshot(ctx) })
	for i, f := range all {
		if _, done := steps[f.spec.ID]; !done {
			if steps[f.spec.ID], err = r.decideOn(f, snap); err != nil {
				return nil, err
			}
		}
		all[i].spec.Correction = steps[f.spec.ID].Correction
	}
	return steps, nil
}

func (r *discovery) decideOn(f found, snapshot func() (model.Snapshot, error)) (decision, error) {
	b := correct.Balancer{
		BalancerSpec: f.spec, Attributes: f.attributes, ReadAt: r.lookups[keyOf(f.spec)].at,
		Record: r.ledger.Record(f.spec.ID), Failure: r.failures[f.spec.ID].Failure,
	}
	if f.service != nil {
		b.Annotations = f.service.Annotations
		b.CloudControllers = f.spec.Source == v1alpha1.SourceService && f.service.Spec.LoadBalancerClass == nil
	}
	step := correct.Next(r.Settings, b, r.Clock.Now())
	// A balancer at rest is not worth a snapshot.
	if step.Undo || len(step.Write) > 0 || !step.ReadAt.IsZero() {
		snap, err := snapshot()
		if err != nil {
			return decision{}, err
		}
		b.Busy = correct.Busy(&snap, b.BalancerRef)
		step = correct.Next(r.Settings, b, r.Clock.Now())
	}
	return decision{step, b, keyOf(f.spec), f.service}, nil
}

// correct makes the writes that are due, and returns when to run again.
func (r *discovery) correct(ctx context.Context, steps decided, unsure func(v1alpha1.BalancerSpec) bool) time.Time {
	if steps == nil {
		return time.Time{}
	}
	for _, record := range r.ledger.Records() {
		spec := v1alpha1.BalancerSpec{BalancerRef: record.Balancer, Source: record.Source, Service: record.Service}
		if _, found := steps[spec.ID]; !found && (!unsure(spec) || !r.Settings.CorrectBalancers) {
			steps[spec.ID] = decision{Step: correct.Step{Undo: true}, balancer: correct.Balancer{Record: &record}}
		}
	}
	maps.DeleteFunc(r.failures, func(id string, _ failure) bool { return steps[id].Correction == nil && !steps[id].Undo })
	var next time.Time
	began := r.Clock.Now()
	for id, d := range steps {
		next = model.Earliest(next, d.AgainAt)
		r.lookAgain(d.lead, d.ReadAt)
		switch retryAt := r.failures[id].RetryAt; {
		case !d.Undo && len(d.Write) == 0:
		case r.Clock.Now().Before(retryAt):
			next = model.Earliest(next, retryAt)
		case d.balancer.Busy:
			next = model.Earliest(next, r.Clock.Now().Add(r.Settings.AWS.PollInterval))
		// The ledger has to be read again after any failure.
		case r.ledger == nil, r.Clock.Since(began) > correctingTime:
			next = began
		default:
			r.note(ctx, id, r.act(ctx, d))
			next = began
		}
	}
	return next
}

func (r *discovery) act(ctx context.Context, d decision) error {
	c := corrections.Corrector{Ledger: r.ledger, Uncached: r.Uncached, AWS: r.aws}
	if !d.Undo {
		return c.Write(ctx, d.balancer.Recorded(d.Write), d.Write, d.service, r.Clock.Now)
	}
	record := d.balancer.Record
	exists, err := c.Undo(ctx, *record)
	switch {
	case corrections.Refused(err):
		r.events.NotUndone(record.Service, record.Balancer, err)
	case exists && err == nil:
		r.events.Undone(record.Service, record.Balancer)
		r.lookAgain(d.lead, r.Clock.Now())
	}
	return err
}

// note backs off after a failure. What a policy refuses is tried no more often than a balancer is looked up.
func (r *discovery) note(ctx context.Context, id string, err error) {
	if err == nil {
		delete(r.failures, id)
		return
	}
	f := failure{correct.Failure{Err: err, Refused: corrections.Refused(err)}, r.Settings.AWS.DiscoveryInterval}
	if !f.Refused {
		f.wait = min(max(2*r.failures[id].wait, firstRetry), maxRetry)
		log.FromContext(ctx).Error(err, "Cannot change a balancer yet", "balancer", id)
	}
	f.RetryAt = r.Clock.Now().Add(f.wait)
	r.failures[id], r.ledger = f, nil
}

// lookAgain brings a lead's next lookup forward, unless that is backing off.
func (r *discovery) lookAgain(lead string, at time.Time) {
	if known, ok := r.lookups[lead]; ok && known.retry == 0 {
		known.due = model.Earliest(known.due, at)
		r.lookups[lead] = known
	}
}
