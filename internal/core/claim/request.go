package claim

import (
	"fmt"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
	"github.com/offramp-dev/offramp/internal/settings"
)

// ReadingMessage is shown until there is anything more to say.
const ReadingMessage = "Reading the balancers."

// denial is a reason not to grant a claim.
type denial struct {
	reason  v1alpha1.Reason
	message string
	// permanent is set if waiting cannot help.
	permanent bool
}

func deny(reason v1alpha1.Reason, format string, args ...any) *denial {
	return &denial{reason: reason, message: fmt.Sprintf(format, args...)}
}

// request is a departure that asks for a claim.
type request struct {
	*model.View
	routes route.Routes
	stored model.Progress
}

func newRequest(v *model.View) request {
	return request{v, route.For(v, v.Subject).Existing(), model.ProgressOf(v.Departure)}
}

func (q request) isCordon() bool { return q.FloorClass == v1alpha1.FloorHalf }

// decide asks each balancer by itself, and grants the claim on those that allow it.
func (q request) decide() (model.Progress, model.Checks) {
	if early := q.beforeReading(); early != nil {
		return q.block(early), nil
	}
	left := q.routes.Found().Where(route.Route.Leaves)
	stale := left.Where(q.isStale)
	reading, refresh := stale.Any(func(r route.Route) bool { return !r.Unreadable() }), q.refresh(stale)
	// Nothing else could be decided for a removal, and counting is dear.
	if reading && !q.isCordon() {
		return q.block(deny(v1alpha1.ReasonReadingBalancers, ReadingMessage)), refresh
	}
	var budget *denial
	// A claim on some of the balancers has used up its disruption already.
	if !q.stored.Confirmed() {
		budget = q.budget()
	}
	// Another's eviction cannot go through while the budget refuses it, so nothing else is worth deciding yet.
	if budget != nil && !q.isCordon() && q.NodeDeadline().At.IsZero() {
		return q.block(budget), q.polls(left)
	}
	answers := q.ask(budget)
	decided := q.combine(answers)
	if reading && q.gains(decided) {
		return q.block(deny(v1alpha1.ReasonReadingBalancers, ReadingMessage)), refresh
	}
	return decided, append(q.polls(left), refresh.If(answers.awaitRead())...)
}

// gains reports whether a decision does more than wait.
func (q request) gains(decided model.Progress) bool {
	if q.stored.Confirmed() {
		return decided.First(v1alpha1.ClaimProposed) != nil || len(decided.LeftOut) < len(q.stored.LeftOut)
	}
	return decided.Claim.Is(v1alpha1.ClaimProposed, v1alpha1.ClaimConfirmed)
}

// polls has none for a cordon, which has time for the idle reads.
func (q request) polls(routes route.Routes) (checks model.Checks) {
	for _, r := range routes {
		if !q.isCordon() {
			checks = append(checks, q.NextRead(r.BalancerRef))
		}
	}
	return checks
}

// beforeReading has the denials that need no word from AWS.
func (q request) beforeReading() *denial {
	for _, other := range q.DeparturesOf(q.Departure.Spec.Subject.UID) {
		if other.Name != q.Departure.Name &&
			other.Status.Claim.Is(v1alpha1.ClaimProposed, v1alpha1.ClaimConfirmed, v1alpha1.ClaimRevoked) {
			return deny(v1alpha1.ReasonAwaitingTurn, "Waiting for an earlier departure of the %s to finish.", q.Noun())
		}
	}
	// It would have to wait for its node, and meanwhile keep others from what the node is waiting for.
	if node := q.RemovalOf(q.Node.UID); q.IsPod && !q.Pod.Terminating && node != nil && node.Status.Release == nil &&
		node.Status.Claim.Is(v1alpha1.ClaimBlocked) && node.Status.Claim.Reason == v1alpha1.ReasonAwaitingTurn &&
		q.hasTime() {
		return deny(v1alpha1.ReasonAwaitingTurn, "Waiting for node %s. %s", q.Node.Name, node.Status.Claim.Message)
	}
	if model.OnlyHinted(q.Departure) {
		return deny(v1alpha1.ReasonAwaitingDrain,
			"The node has been chosen for removal. It stays in its balancers until the removal starts.")
	}
	if !model.IsRemoval(q.Departure) && q.Node.InstanceID != "" && q.Node.CordonMode == settings.CordonOnDrain {
		return deny(v1alpha1.ReasonAwaitingDrain,
			"The node stays in its balancers until it is drained, because cordon is set to on-drain.")
	}
	return nil
}

// isStale reports whether a balancer has not been read lately, or not since the departure began.
func (q request) isStale(r route.Route) bool {
	return r.Found() && r.Leaves() && !q.FreshSince(r.BalancerRef, q.Departure.CreationTimestamp.Time)
}

func (q request) refresh(stale route.Routes) (checks model.Checks) {
	for _, r := range stale {
		checks = append(checks, q.RefreshSince(r.BalancerRef, q.Departure.CreationTimestamp.Time))
	}
	return checks
}

// block leaves a confirmed claim standing, and a refusal too, since pods may already be moving because of it.
func (q request) block(denied *denial) model.Progress {
	if q.stored.Confirmed() || q.stored.Refused() {
		return q.stored
	}
	return model.Progress{Claim: q.claimFor(denied)}
}

func (q request) claimFor(denied *denial) *v1alpha1.Claim {
	claim := &v1alpha1.Claim{State: v1alpha1.ClaimBlocked, Moment: *q.Moment(denied.reason, "%s", denied.message)}
	if denied.permanent {
		claim.State = v1alpha1.ClaimRefused
	}
	return claim
}
