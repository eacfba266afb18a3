package remover

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/internal/kube/marks"
	"github.com/offramp-dev/offramp/internal/kube/request"
)

const (
	// linger is how long past its deadline an instance that is still there stays out.
	linger = 5 * time.Minute
	// openWindow stands in for the end of a maintenance window that has none.
	openWindow = 24 * time.Hour
	// shutdownTime is about what an operating system takes to stop, once EC2 has told it to.
	shutdownTime = 30 * time.Second
)

// notices reads what the agent and the queue have put on the Node. Of each kind, the earliest counts.
func (r *reader) notices() {
	byAgent, _ := r.annotated(v1alpha1.NoticesAnnotation)
	queued, _ := r.annotated(v1alpha1.QueuedNoticesAnnotation)
	all := slices.Concat(byAgent.Notices, queued.Notices)
	slices.SortFunc(all, func(a, b notice.Notice) int {
		return cmp.Or(a.Deadline.Compare(b.Deadline), a.Time.Compare(b.Time))
	})
	for _, n := range all {
		switch limits := r.settings.Notices; {
		case n.Over:
		case n.Kind == notice.KindSpot:
			r.doomed(v1alpha1.CauseSpot, n.Deadline, time.Time{}, n.Deadline.Add(linger), n.Deadline)
		case n.Kind == notice.KindStateChange:
			r.doomed(v1alpha1.CauseShutdown, n.Deadline.Add(shutdownTime), time.Time{}, n.Deadline.Add(linger), n.Deadline)
		case n.Kind == notice.KindMaintenance:
			r.doomed(v1alpha1.CauseMaintenance, n.Deadline, n.Deadline.Add(-limits.MaintenanceLead),
				cmp.Or(n.End, n.Deadline.Add(openWindow)).Add(linger), n.Deadline)
		case n.Kind == notice.KindRebalance && limits.DrainOnRebalance:
			if end := n.Time.Add(limits.RebalanceLimit); r.between(time.Time{}, end) {
				r.drain(v1alpha1.CauseRebalance, end)
			}
		}
	}
}

func (r *reader) annotated(key string) (notice.Notices, bool) {
	text, set := r.node.Annotations[key]
	if !set {
		return notice.Notices{}, false
	}
	return notice.ParseNotices(text, notice.InstanceID(r.node.Spec.ProviderID))
}

// doomed adds a cause with a hard deadline, unless the node has come back since it was to go down.
func (r *reader) doomed(causeType v1alpha1.CauseType, deadline, from, until, down time.Time) {
	returned := slices.ContainsFunc(r.node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue && c.LastTransitionTime.After(down)
	})
	if returned || !r.between(from, until) {
		return
	}
	r.drain(causeType, deadline)
	if r.HardDeadline.IsZero() || deadline.Before(r.HardDeadline) {
		r.HardDeadline = deadline
	}
}

func (r *reader) between(from, until time.Time) bool {
	r.changesAt(from)
	r.changesAt(until)
	return !r.now.Before(from) && r.now.Before(until)
}

func (r *reader) drain(causeType v1alpha1.CauseType, ceiling time.Time) {
	if !slices.ContainsFunc(r.Causes, func(c v1alpha1.Cause) bool { return c.Type == causeType }) {
		cause := request.OwnDrain(causeType, r.now, ceiling)
		request.Limit(&cause, ceiling)
		r.Causes = append(r.Causes, cause)
	}
}

// fitUnwatchedSpot keeps a hold short, if the user wants that, where the remover may be acting on a notice that we
// cannot see.
func (r *reader) fitUnwatchedSpot(cause *v1alpha1.Cause) {
	if _, watched := r.annotated(v1alpha1.NoticesAnnotation); marks.IsSpot(r.node) && !watched &&
		r.settings.Queue.URL == "" && r.settings.Holds.UnwatchedSpot > 0 {
		request.Limit(cause, cause.Since.Add(r.settings.Holds.UnwatchedSpot))
	}
}
