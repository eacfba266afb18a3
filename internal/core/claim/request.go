package claim

import (
	"cmp"
	"fmt"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
	"github.com/offramp-dev/offramp/internal/core/words"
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
}

func newRequest(v *model.View) request { return request{v, route.For(v, v.Subject)} }

func (q request) isCordon() bool { return q.FloorClass == v1alpha1.FloorHalf }

func (q request) decide() (model.Progress, model.Checks) {
	if early := q.beforeReading(); early != nil {
		return q.block(early), nil
	}
	left := q.routes.Found().Where(route.Route.Leaves)
	unread, refresh := q.unread(left)
	// Nothing else could be decided for a removal, and counting is dear.
	if unread != nil && !q.isCordon() {
		return q.block(unread), refresh
	}
	targets := left.Targets()
	denied := q.floor(targets)
	overridden := denied != nil && q.deadlineOverridesFloor(targets)
	switch {
	case denied != nil && !denied.permanent && !overridden:
		return q.block(denied), q.polls(left)
	case unread != nil:
		return q.block(unread), refresh
	case overridden:
		return q.grant(targets, q.Moment(v1alpha1.ReasonHardDeadline,
			"Deregistering below the floor of healthy targets, because the instance is about to be terminated.")), nil
	case denied != nil:
		return q.progress(v1alpha1.ClaimRefused, denied), nil
	}
	return q.grant(targets, q.Moment(v1alpha1.ReasonClaimed,
		"The floor allows removing %s.", words.Plural(len(targets), "target"))), nil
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
			return deny(v1alpha1.ReasonAwaitingTurn,
				"Waiting for departure %s, of the same %s, to finish.", other.Name, q.Noun())
		}
	}
	if model.OnlyHinted(q.Departure) {
		return deny(v1alpha1.ReasonAwaitingDrain,
			"The node has been chosen for removal. It stays in its balancers until the removal starts.")
	}
	if unfound := q.routes.Where(q.awaitsDiscovery); len(unfound) > 0 {
		return deny(v1alpha1.ReasonBalancerNotFound, "The load balancer of Service %s has not been found, "+
			"so its floor cannot be checked. The Service's events say why.", unfound[0].ServiceName())
	}
	if !model.IsRemoval(q.Departure) && q.Node.InstanceID != "" && q.Node.CordonMode == settings.CordonOnDrain {
		return deny(v1alpha1.ReasonAwaitingDrain,
			"The node stays in its balancers until it is drained, because cordon is set to on-drain.")
	}
	return nil
}

// awaitsDiscovery reports whether a balancer has to be found first. Near the node's deadline it is skipped, unless the
// label would cut off its last pod.
func (q request) awaitsDiscovery(r route.Route) bool {
	return !r.Found() && (!q.deadlineIsNear() || !q.IsPod && r.HoldsLastPods())
}

// unread denies the claim unless every balancer was read lately, and since the departure began.
func (q request) unread(routes route.Routes) (denied *denial, refresh model.Checks) {
	began := q.Departure.CreationTimestamp.Time
	for _, r := range routes {
		if q.FreshSince(r.BalancerRef, began) {
			continue
		}
		refresh = append(refresh, q.RefreshSince(r.BalancerRef, began))
		if err := r.Reading().Err; err != nil {
			denied = deny(v1alpha1.ReasonBalancerUnreadable, "Cannot read %s: %v.", r.Name(), err)
		}
		denied = cmp.Or(denied, deny(v1alpha1.ReasonReadingBalancers, ReadingMessage))
	}
	return denied, refresh
}

func (q request) grant(targets []v1alpha1.TargetStatus, why *v1alpha1.Moment) model.Progress {
	state, stored := v1alpha1.ClaimProposed, q.Departure.Status
	if stored.Claim.Is(v1alpha1.ClaimProposed) && sameTargets(stored.Targets, targets) {
		state = v1alpha1.ClaimConfirmed
	}
	return model.Progress{Claim: &v1alpha1.Claim{State: state, Moment: *why}, Targets: targets}
}

// block leaves a refusal standing, since pods may already be moving because of it.
func (q request) block(denied *denial) model.Progress {
	if old := q.Departure.Status.Claim; old.Is(v1alpha1.ClaimRefused) {
		return model.Progress{Claim: old}
	}
	return q.progress(v1alpha1.ClaimBlocked, denied)
}

func (q request) progress(state v1alpha1.ClaimState, denied *denial) model.Progress {
	return model.Progress{Claim: &v1alpha1.Claim{State: state, Moment: *q.Moment(denied.reason, "%s", denied.message)}}
}
