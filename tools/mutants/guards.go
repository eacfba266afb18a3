package main

const core = "internal/core/"

var guards = []guard{
	{
		"traffic after settle puts quiet off", core + "target/observe.go",
		"t.withTimes().withEvidence().withState()", "t.withTimes().withState()",
	},
	{
		"silence does not shorten settle", core + "target/observe.go",
		"; t.QuietAt.Before(later) {", "; !later.IsZero() {",
	},
	{
		"only a witness that saw older connections can count none", core + "evidence/evidence.go",
		"e.counts() && e.report.Sighted && e.route", "e.reporting() && e.route",
	},
	{
		"a sleeping pod awaits no silence", core + "evidence/evidence.go",
		"case pod.Terminating && !pod.Hooked:", "case pod.Terminating && false:",
	},
	{
		"a pod is held after a blue-green switch", core + "route/route.go",
		"|| r.subject.Pod.IsSwitchedOff(r.Balancer) ||", "||",
	},
	{
		"a pod that is switched off is not registered again", core + "target/restore.go",
		" && !pod.IsSwitchedOff(t.route.Balancer)", "",
	},
	{
		"settle ends before a Classic balancer cuts its connections", core + "route/timing.go",
		"r.Kind == v1alpha1.KindCLB && draining > timeToClose", "draining < 0",
	},
	{
		"a pod does not hand over to a node that is about to be deregistered", core + "claim/floor.go",
		"q.IsPod && r.LostWithNode() && stays", "false && stays",
	},
	{
		"a drain stops a DaemonSet's pod before a Classic balancer cuts its connections", core + "drain/daemons.go",
		"cut := r.CutsClients() || ", "cut := ",
	},
	{
		"a DaemonSet's pod that stays is put back with its node", core + "claim/putback.go",
		"!follows && !check", "(!follows || true) && !check",
	},
	{
		"a DaemonSet's pod that stays has no departure", core + "plan/replace.go",
		"== nil || stays)", "== nil || stays && false)",
	},
	{
		"a new leader knows when draining began", core + "route/timing.go",
		"if began.IsZero() && !member", "if false && !member",
	},
	{
		"a held pod keeps its connections until the draining timeout", core + "route/timing.go",
		"pod.Ready && held &&", "false && held &&",
	},
	{
		"a draining timeout that cuts connections is a risk", core + "verdict/balancers.go",
		"t.Counted && r.DrainingTimedOut(t)", "false",
	},
	{
		"a drain's retry spares the pod's successor", core + "gate/successor.go",
		"if !s.EarlierNode.TakesNoPods() ||", "if true ||",
	},
	{
		"a last pod waits for one that moves to another node", core + "claim/capacity.go",
		" || q.movesAway(pod) {", " {",
	},
	{
		"a report goes stale", core + "evidence/evidence.go",
		"v.Now.Sub(e.at).Abs() >= staleAfter", "false",
	},
	{
		"a node with a pod is not drained early", core + "route/watch.go",
		"case r.subject.IsPod, !r.needsLocalPod(), r.RunsPod():", "case r.subject.IsPod:",
	},
	{
		"a claim is proposed before it is confirmed", core + "claim/balancers.go",
		"if q.stored.Claim.Is(v1alpha1.ClaimProposed) &&", "if true ||",
	},
	{
		"a claim rests on a read from after the departure began", core + "claim/request.go",
		"!q.FreshSince(r.BalancerRef, q.Departure.CreationTimestamp.Time)", "r.Reading().At.IsZero()",
	},
	{
		"a cordon sets no label while a balancer has not been found", core + "claim/floor.go",
		"case q.isCordon(), q.Pod.Terminating:", "case q.isCordon():\nreturn nil\ncase q.Pod.Terminating:",
	},
	{
		"no label is set while a balancer that obeys it is left out", core + "plan/marks.go",
		"&& route.MayLabel(v, targets.Progress) &&", "&&",
	},
	{
		"a security group's last node gets no label", core + "route/label.go",
		"!keepsSecurityGroupOpen(v, p) ||", "true ||",
	},
	{
		"the floor keeps a balancer from failing open", core + "route/counts.go",
		"r.keptClosedBy())", "0)",
	},
	{
		"a target in a shifted zone is no capacity", core + "route/counts.go",
		"|| m.Shifted ", "",
	},
	{
		"a node that waits for its turn gets no other balancer", core + "claim/balancers.go",
		"; q.waitsForOthers(a) {", "; false {",
	},
	{
		"of two claims that wait for each other one is put back", core + "claim/balancers.go",
		"if !stuck(v) ||", "if true ||",
	},
	{
		"a cordon keeps the floor", core + "claim/floor.go",
		"case !r.KeepsFloor(c, c.Capacity):", "case false:",
	},
	{
		"a cordon cuts no connections where draining is off", core + "claim/floor.go",
		"case r.DrainingOff() &&", "case false &&",
	},
	{
		"a removal keeps the last target", core + "claim/floor.go",
		"case c.Capacity == 0:", "case false:",
	},
	{
		"removals take turns", core + "claim/floor.go",
		"case c.Removing > 0 &&", "case false &&",
	},
	{
		"a node that is certain to go leaves first", core + "claim/floor.go",
		"case c.CapacityNotEnding == 0 &&", "case false &&",
	},
	{
		"a failing target stays where nothing else serves", core + "claim/floor.go",
		"case q.isCordon() && !served:", "case false:",
	},
	{
		"a pod stays in service while its budget refuses", core + "claim/budget.go",
		"if len(exhausted) == 0 {", "if true {",
	},
	{
		"a last pod waits for the room that another is making", core + "claim/capacity.go",
		"case !capacityComing && len(stopping) > 0:", "case false:",
	},
	{
		"a cordoned node comes back when nothing is left", core + "claim/putback.go",
		"return r.HasAnyLivePod()", "return false",
	},
	{
		"a drained node comes back when nothing is left", core + "claim/putback.go",
		"return r.HasReadyOrUnknownPod() && (!r.HasStandby", "return false && (!r.HasStandby",
	},
	{
		"a put-back comes before a refusal", core + "claim/admit.go",
		"if refusals(decided) >", "if false && refusals(decided) >",
	},
	{
		"a late target is checked against the floor", core + "claim/review.go",
		"case i < 0 && (!v.Costs(late.TargetRef) ||", "case i < 0 && (true ||",
	},
	{
		"the floor is checked again before a deregistration", core + "target/deregister.go",
		"|| !t.isLast():", "|| true:",
	},
	{
		"a deregistration rests on a fresh read", core + "target/deregister.go",
		"case !t.route.Fresh():", "case false:",
	},
	{
		"only a read after settle shows a target quiet", core + "target/observe.go",
		"!t.reading.At.Before(t.QuietAt.Time) &&", "t.view.Reached(t.QuietAt.Time) &&",
	},
	{
		"a target that comes back starts its wait over", core + "target/observe.go",
		"if model.CameBack(t.TargetStatus, t.member()) {", "if false {",
	},
	{
		"an undo outlasts the cloud controller's view of the label", core + "target/restore.go",
		"case labelled && t.member()", "case false && t.member()",
	},
	{
		"a stopped pod's node waits for kube-proxy to catch up", core + "target/restore.go",
		"&& t.view.CaughtUp()", "",
	},
	{
		"an unhealthy target is idle only beside a healthy one", core + "route/unused.go",
		", !anywhere.IsZero()", ", true",
	},
	{
		"a pod stays at the gate where terminating would cut requests", core + "target/waits.go",
		"&& !t.route.TerminationMayCut()", "",
	},
	{
		"a pod waits for its node", core + "plan/waits.go",
		"if node == nil || !p.Confirmed() || !routes.Any(route.Route.ThroughNode) {", "if true {",
	},
	{
		"a pod waits for kube-proxy", core + "plan/waits.go",
		"v.Now.Before(knownAt) {", "false {",
	},
	{
		"a hold ends at its deadline", core + "plan/release.go",
		"if !v.Reached(deadline) {", "if true {",
	},
	{
		"a hold does not keep the last pod's replacement from starting", core + "plan/early.go",
		"return e.canProlong() && r.LosesPod", "return false && r.LosesPod",
	},
	{
		"a pod that gets no traffic is released", core + "plan/early.go",
		"if e.stuckInStopHook() && !e.routes", "if false && !e.routes",
	},
	{
		"a replaced pod goes with its workload", core + "plan/marks.go",
		"case v.Pod.Surplus, leftBehind", "case leftBehind",
	},
	{
		"a replaced pod goes when its evictor has given up", core + "plan/marks.go",
		", leftBehind(v, routes, status):", ":",
	},
	{
		"a forced release is a risk", core + "verdict/verdict.go",
		"if release == nil || !release.Reason.Forced() {", "if true {",
	},
	{
		"a balancer with no healthy target is a risk", core + "verdict/balancers.go",
		"case emptied(v, r, claimed):", "case false:",
	},
	{
		"a gap that no leader saw is a risk", core + "verdict/balancers.go",
		"case leftAGap(v, r):", "case false:",
	},
	{
		"time that a budget blocks does not use up the hold", core + "gate/gate.go",
		"if !model.BlockedByBudget(d) ||", "if true ||",
	},
	{
		"a pod with no stop hook leaves its Services first", core + "plan/isolate.go",
		"return v.Pod.StopsAtOnce &&", "return false &&",
	},
	{
		"only a sleep that outlasts settle opens the gate", core + "route/termination.go",
		"r.subject.Pod.Sleeps >= needed &&", "needed > 0 &&",
	},
	{
		"a sleep is relied on only for addresses", core + "target/target.go",
		"route.For(v, v.Subject).Every(route.Route.BestLeftUntilTermination)", "true",
	},
	{
		"a pod that a policy would cut off stays in its Services", core + "plan/isolate.go",
		"v.Pod.Isolable && !v.Node.SkipsTerminating", "!v.Node.SkipsTerminating",
	},
	{
		"a pod behind a Local balancer too stays in its Services", core + "plan/isolate.go",
		"(r.FollowsEndpoints() || r.ForwardsClusterWide())", "true",
	},
	{
		"a short grace period keeps a pod at the gate", core + "model/subject.go",
		"return c.GraceSeconds > 0", "return false",
	},
	{
		"an evictor that asks once gets its pod", core + "plan/finish.go",
		"if cause == nil ||", "if true ||",
	},
	{
		"a drain does not wait for a DaemonSet pod's budget", core + "drain/daemons.go",
		"(own == nil || !model.BlockedByBudget(own)) &&", "(own == nil || !model.BlockedByBudget(own) || true) &&",
	},
	{
		"a pod that comes back past the taint is left", core + "drain/drain.go",
		"return pod.Tolerant &&", "return false &&",
	},
	{
		"a deleted Node's instance stays held", core + "plan/hold.go",
		"return v.Present && h.release", "return h.release",
	},
	{
		"a pod's node is not deregistered from an NLB under Local", core + "target/target.go",
		"return t.route.SendsToNewNodes() &&", "return false &&",
	},
	{
		"a long job is not evicted before its time", core + "drain/evictions.go",
		"case pod.LongJob, turn == nil:", "case turn == nil:",
	},
	{
		"a backend is evicted only at quiet", core + "drain/evictions.go",
		"return refused || d.balancers.Quiet", "return true",
	},
	{
		"a DaemonSet's pod under Local stops before its instance ends", core + "drain/daemons.go",
		"r.KeepsClientsOnPod() &&", "false &&",
	},
	{
		"with no leader, a Classic registration is repeated", core + "plan/marks.go",
		"case stays && t.DeregisteredAt != nil &&", "case false && stays && t.DeregisteredAt != nil &&",
	},
	{
		"a DaemonSet's pod under Cluster leaves before its node", core + "drain/daemons.go",
		"return pod.DaemonSet != \"\" && !pod.OptedOut", "return false && !pod.OptedOut",
	},
}
