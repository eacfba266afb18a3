package webhook

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/kube/request"
)

const (
	// patience is how long a request waits for the API server when no answer is known.
	patience = 500 * time.Millisecond
	// glance is how long an eviction waits for a fresher answer than the known one, since a drain asks again only after
	// 5 s. A workload controller gets no such wait: it has only a few workers for all its workloads, and is nudged.
	glance = 10 * time.Millisecond
)

// errNoLeader lets a request pass, since nobody would end its hold.
var errNoLeader = errors.New("no replica leads")

// attempt reads the dry run from both places: kubectl drain sets it only in the options.
func (h *Holds) attempt(
	ctx context.Context, req admission.Request, options *metav1.DeleteOptions,
) (gate.Attempt, error) {
	attempt := gate.Attempt{DryRun: dryRun(req)}
	if options != nil {
		attempt.DryRun = attempt.DryRun || len(options.DryRun) > 0
		attempt.Forced = options.GracePeriodSeconds != nil && *options.GracePeriodSeconds == 0
	}
	if attempt.Exempt() {
		return attempt, nil
	}
	pausedUntil, err := h.PausedUntil(ctx)
	attempt.Paused = h.Clock.Now().Before(pausedUntil)
	return attempt, err
}

// leaderless has the API server confirm a lapsed lease, and meanwhile goes by its last word.
func (h *Holds) leaderless(ctx context.Context) bool {
	if !h.LeaseLapsed(ctx, staleLeases) {
		h.unled.Store(false)
		return false
	}
	_, _ = h.errands.await(ctx, "lease", patience, func(ctx context.Context) (gate.Answer, error) {
		h.unled.Store(h.Leaderless(ctx, staleLeases))
		return gate.Answer{}, nil
	})
	return h.unled.Load()
}

// known returns the subject's open departure that has a cause, or nil. It makes no call.
func (h *Holds) known(ctx context.Context, subject types.UID, cause v1alpha1.CauseType) *v1alpha1.Departure {
	latest := h.memory.ahead(ctx, h.Cached, subject)
	if latest != nil && latest.Open() && latest.Cause(cause) != nil {
		return latest
	}
	// A cache that cannot be read knows nothing, and the errand then meets the fault.
	if d, _ := h.Departures.With(ctx, subject, cause); d != nil && (latest == nil || latest.Name != d.Name) {
		return d
	}
	return nil
}

func (h *Holds) answerOf(d *v1alpha1.Departure, cause v1alpha1.CauseType) gate.Answer {
	answer := gate.For(d, *d.Cause(cause), h.Clock.Now())
	answer.Departure = d.Name
	return answer
}

// goOn answers for a hold that has begun, so no fault of the API server ends it. An errand looks for news:
// the departure as it is stored, and whether the pod that is asked about has become exempt.
func (h *Holds) goOn(
	ctx context.Context, d *v1alpha1.Departure, cause v1alpha1.CauseType, pod string,
	exempt func(context.Context) (bool, error),
) (gate.Answer, error) {
	if h.answerOf(d, cause).Open {
		return pass, nil
	}
	if h.leaderless(ctx) {
		return pass, errNoLeader
	}
	key, errand := client.ObjectKeyFromObject(d), "news/"+string(d.UID)+"/"+pod
	if h.errands.lately(errand) {
		return h.answerOf(d, cause), nil
	}
	wait := glance
	if cause == v1alpha1.CauseRollout {
		wait = 0
	}
	news, err := h.errands.await(ctx, errand, wait, func(ctx context.Context) (gate.Answer, error) {
		if stored := (&v1alpha1.Departure{}); h.Uncached.Get(ctx, key, stored) == nil {
			h.memory.remember(stored)
		}
		open, err := exempt(ctx)
		return gate.Answer{Open: open && err == nil}, nil
	})
	if err == nil && news.Open {
		return pass, nil
	}
	if fresh := h.known(ctx, d.Spec.Subject.UID, cause); fresh != nil {
		d = fresh
	}
	return h.answerOf(d, cause), nil
}

// begin runs a task that may record a hold. Until that has succeeded or failed for good, the answer is meanwhile.
func (h *Holds) begin(
	ctx context.Context, key string, wait time.Duration, meanwhile gate.Answer, do task,
) (gate.Answer, error) {
	if h.leaderless(ctx) {
		return pass, errNoLeader
	}
	answer, err := h.errands.await(ctx, key, wait, do)
	if errors.Is(err, errPending) {
		return meanwhile, nil
	}
	return answer, err
}

// beginFor is begin for a pod. If the task fails, a hold that has begun for another cause still stands.
func (h *Holds) beginFor(
	ctx context.Context, pod types.UID, cause v1alpha1.CauseType, wait time.Duration, meanwhile gate.Answer, do task,
) (gate.Answer, error) {
	answer, err := h.begin(ctx, string(cause)+"/"+string(pod), wait, meanwhile, do)
	if err == nil || errors.Is(err, errNoLeader) {
		return answer, err
	}
	open, _ := h.Departures.Open(ctx, pod)
	for i := range open {
		if causes := open[i].Spec.Causes; len(causes) > 0 {
			log.FromContext(ctx).Error(err, "Answering from a hold that has another cause")
			return h.answerOf(&open[i], causes[0].Type), nil
		}
	}
	return answer, err
}

// record stores the cause, unless it is there, and answers from the departure. Only an errand may call it.
func (h *Holds) record(ctx context.Context, subject request.Subject, cause v1alpha1.Cause) (gate.Answer, error) {
	d, err := h.Departures.Add(ctx, subject, cause)
	if err != nil {
		return pass, err
	}
	h.memory.remember(d)
	return h.answerOf(d, cause.Type), nil
}
