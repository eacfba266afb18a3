package doctor

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/status/view"
)

// enoughLags is how many must have been seen before a shorter settle is suggested.
const enoughLags = 5

// LagsOf is for an Inventory.
func LagsOf(balancers []v1alpha1.Balancer) map[v1alpha1.BalancerRef][]v1alpha1.Lag {
	lags := map[v1alpha1.BalancerRef][]v1alpha1.Lag{}
	for i := range balancers {
		if b := &balancers[i]; len(b.Status.Lags) > 0 {
			lags[b.Spec.BalancerRef] = b.Status.Lags
		}
	}
	return lags
}

// noWitness says nothing where someone has chosen to do without.
func (e *exam) noWitness() {
	gaps := view.Gaps{PodSecurity: e.Faults.PodSecurity, Witness: e.Faults.Witness}
	gap := gaps.WitnessGap(e.settings.Witness)
	if gap == "" || !e.settings.Witness && !gaps.RefusesAgent() {
		return
	}
	fix := command("kubectl", "logs", "--namespace="+e.settings.Namespace, "--selector=app.kubernetes.io/component=agent")
	if gaps.RefusesAgent() {
		fix = e.admitAgent()
	}
	e.report("witness-missing", view.Info, Self,
		"No witness counts the traffic, so timers apply: a balancer that is slower than its settle drops requests unseen, "+
			"and a drain under Cluster waits out the whole deregistration delay. "+gap, fix)
}

// settles judges a Service by the slowest of its balancers, since one annotation sets the settle of them all.
func (e *exam) settles() {
	slowest := map[v1alpha1.ServiceRef]v1alpha1.BalancerSpec{}
	lag := func(b v1alpha1.BalancerSpec) time.Duration { return v1alpha1.LongestLag(e.Lags[b.BalancerRef]) }
	for _, b := range e.Balancers {
		key := v1alpha1.ServiceRef{Namespace: b.Service.Namespace, Name: cmp.Or(b.Service.Name, b.ID)}
		if known, met := slowest[key]; len(e.Lags[b.BalancerRef]) > 0 && (!met || lag(b) > lag(known)) {
			slowest[key] = b
		}
	}
	for _, b := range slowest {
		e.settleOf(b, e.Lags[b.BalancerRef])
	}
}

func (e *exam) settleOf(b v1alpha1.BalancerSpec, lags []v1alpha1.Lag) {
	lag, settle := v1alpha1.LongestLag(lags), b.Applied.Settle.Duration
	suggested := max(time.Duration(seconds(lag+lag/2)+2)*time.Second, e.settings.ServiceLimits.MinSettle)
	object, fix := "balancer/"+b.ID,
		e.setOwn(fmt.Sprintf("settings.settle.%s=%s", strings.ToLower(string(b.Kind)), suggested))
	if service := (ref{"service", b.Service.Namespace, b.Service.Name}); service.name != "" {
		object = service.String()
		fix = service.kubectl("annotate", "--overwrite", fmt.Sprintf("%s=%s", v1alpha1.SettleAnnotation, suggested))
	}
	seen := fmt.Sprintf("In its last %d departures, the %s went on sending for at most %d s.", len(lags), b.Kind,
		seconds(lag))
	switch {
	case lag > settle:
		hold := suggested + suggested/3 + time.Second
		e.report("settle-too-short", view.Warning, object,
			fmt.Sprintf("%s offramp may not raise its settle past %d s, so a pod with no witness drops requests.",
				seen, seconds(settle)),
			e.setOwn(fmt.Sprint("settings.serviceLimits.maxSettle=", max(suggested, e.settings.ServiceLimits.MaxSettle)),
				fmt.Sprint("settings.stopHook.cap=", max(hold.Truncate(time.Second), e.settings.StopHook.Cap))))
	case len(lags) >= enoughLags && suggested <= settle-settle/4:
		e.report("settle-longer-than-needed", view.Info, object,
			fmt.Sprintf("%s A settle of %d s in place of %d s would save %d s for each pod that it holds, "+
				"and as much for a node that has no connection left.",
				seen, seconds(suggested), seconds(settle), seconds(settle-suggested)), fix)
	}
}
