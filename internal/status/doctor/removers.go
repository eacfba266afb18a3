package doctor

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/aws/autoscaling"
	"github.com/offramp-dev/offramp/internal/kube/stophook"
	"github.com/offramp-dev/offramp/internal/status/view"
)

const (
	safeToEvictKey = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	// ceilingMargin is for the claim, and for the pods' exit.
	ceilingMargin = 30 * time.Second
)

// longest is the most that any balancer makes a remover wait.
func (e *exam) longest(wait func(front) time.Duration) (most time.Duration) {
	for _, f := range e.fronts {
		if !f.byAddress {
			most = max(most, wait(f))
		}
	}
	return most
}

func (e *exam) removerCeiling(w *Workload) {
	const id = "remover-ceiling-too-short"
	if c := w.autoscaler(); c != nil {
		const flag = "--max-pod-eviction-time"
		if limit, settle := stophook.SecondsFlag(c, flag, 2*time.Minute), e.longest(e.settle); settle > 0 &&
			limit < settle+ceilingMargin {
			e.report(id, view.Warning, w.ref().String(),
				fmt.Sprintf("cluster-autoscaler gives an eviction %d s, "+
					"and a balancer may send new connections for %d s after a deregistration. "+
					"An ingress pod cannot be held for all of that.", seconds(limit), seconds(settle)),
				remark(w.setFlag(c, flag, (settle+2*ceilingMargin).String()),
					fmt.Sprintf("and offramp's settings.holds.autoscaler=%s", settle+ceilingMargin)))
		}
	}
	if c := w.terminationHandler(); c != nil {
		const name = "NODE_TERMINATION_GRACE_PERIOD"
		limit, err := strconv.Atoi(variable(c, name))
		if err != nil {
			limit = seconds(stophook.SecondsFlag(c, "--node-termination-grace-period", 2*time.Minute))
		}
		if wait := e.longest(e.nodeWait); wait > 0 && limit < seconds(wait+ceilingMargin) {
			enough := seconds(wait + 2*ceilingMargin)
			e.report(id, view.Warning, w.ref().String(),
				fmt.Sprintf("The termination handler gives a drain %d s, and a node takes %d s to leave its balancers, "+
					"so connections that are still open are cut.", limit, seconds(wait)),
				remark(w.patchContainer(c, fmt.Sprintf(`"env":[{"name":%q,"value":"%d"}]`, name, enough)),
					fmt.Sprintf("Helm: nodeTerminationGracePeriod=%d, and offramp's settings.holds.terminationHandler=%s",
						enough, wait+ceilingMargin)))
		}
	}
}

func (e *exam) autoscalerGrace(autoscaler *Workload) {
	const flag = "--max-graceful-termination-sec"
	c := autoscaler.autoscaler()
	if c == nil {
		return
	}
	limit := stophook.SecondsFlag(c, flag, 10*time.Minute)
	for i := range e.Workloads {
		w := &e.Workloads[i]
		if w.grace() <= limit || w.Kind == "daemonset" || w.Template.Annotations[safeToEvictKey] == "false" {
			continue
		}
		restored := e.protectsNodes() && e.settings.LongJobs.Allows(w.Namespace) &&
			w.Template.Annotations[v1alpha1.LetFinishAnnotation] == "true"
		e.reportUnless(restored, "it puts the grace period back.", "autoscaler-grace-too-short",
			view.Warning, w.ref().String(),
			fmt.Sprintf("Its pods ask for %d s to stop, and cluster-autoscaler kills them after %d s.",
				seconds(w.grace()), seconds(limit)),
			remark(autoscaler.setFlag(c, flag, strconv.Itoa(seconds(w.grace()))),
				fmt.Sprint("Helm: extraArgs.max-graceful-termination-sec=", seconds(w.grace()))))
	}
}

// misplacedSafeToEvict returns a value that is anywhere but among the pods' annotations.
func (w *Workload) misplacedSafeToEvict() string {
	if _, set := w.Template.Annotations[safeToEvictKey]; set {
		return ""
	}
	return cmp.Or(w.Template.Labels[safeToEvictKey], w.Annotations[safeToEvictKey], w.Labels[safeToEvictKey])
}

func (e *exam) safeToEvict(w *Workload) {
	value, where := w.misplacedSafeToEvict(), "on the "+w.Kind+", and not on its pods"
	if value == "" {
		return
	}
	if w.Template.Labels[safeToEvictKey] != "" {
		where = "a label, and not an annotation"
	}
	fix := w.patchPods(`"metadata":{"annotations":{` + jsonOf(safeToEvictKey) + `:` + jsonOf(value) + `}}`)
	if w.Kind == "job" {
		fix = remark(fix, "with --local on its manifest, since a Job that has started cannot be changed")
	}
	e.report("safe-to-evict-misplaced", view.Warning, w.ref().String(),
		fmt.Sprintf("safe-to-evict is %s, so cluster-autoscaler ignores it. A scale-down gives the pods %d s at most.",
			where, seconds(w.grace())), fix)
}

func (e *exam) group(g autoscaling.Group) {
	object, name := "autoscalinggroup/"+g.Name, "--auto-scaling-group-name="+g.Name
	putHook := func(heartbeat time.Duration) string {
		return command("aws", "autoscaling", "put-lifecycle-hook",
			name, "--lifecycle-hook-name="+e.settings.AutoScaling.HookName,
			"--lifecycle-transition=autoscaling:EC2_INSTANCE_TERMINATING", "--default-result=CONTINUE",
			fmt.Sprint("--heartbeat-timeout=", seconds(heartbeat)))
	}
	if g.Rebalances {
		e.reportUnless(e.protectsNodes() && g.GlobalTimeout > 0, "its hook holds the instance.", "az-rebalance-active",
			view.Warning, object,
			"AZRebalance terminates instances at any hour to even out the zones. "+
				"It ignores safe-to-evict and disruption budgets.",
			command("aws", "autoscaling", "suspend-processes", name, "--scaling-processes=AZRebalance"))
	}
	if g.GlobalTimeout == 0 && (!g.OtherHook || e.protectsNodes()) {
		e.report("no-lifecycle-hook", view.Warning, object,
			fmt.Sprintf("No hook of offramp's holds a scale-in, so an instance can go while it serves. "+
				"Requests then fail for up to %d s.", seconds(cmp.Or(e.longest(func(f front) time.Duration {
				return f.check.timeToFail()
			}), time.Minute))),
			remark(putHook(e.settings.AutoScaling.HeartbeatTimeout), "or offramp's settings.autoScaling.createHook=true"))
	}
	// AWS ends a hook after 100 heartbeat timeouts.
	if wait := e.longest(e.nodeWait) + ceilingMargin; g.GlobalTimeout > 0 && g.GlobalTimeout < wait {
		e.report("remover-ceiling-too-short", view.Warning, object,
			fmt.Sprintf("The hook ends after %d s, and a node needs %d s to leave.", seconds(g.GlobalTimeout), seconds(wait)),
			putHook(time.Minute))
	}
}
