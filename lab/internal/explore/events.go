package explore

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
)

// event is something that happens to a cluster. The times of its actions count from its own start.
type event struct {
	kind    kind
	words   string
	actions []action
}

// kind is what an event does. Those that take room from pods come first.
type kind int

const (
	cordonsAll kind = iota
	cordons
	removesNode
	scales
	other
)

func happening(k kind, words string, actions ...action) event { return event{k, words, actions} }

// secondService fails a target as soon as the lab's other balancers do, which a comparison's margin takes for granted.
const secondService = `apply: '{apiVersion: v1, kind: Service, metadata: {name: second, namespace: ingress, annotations: {` +
	`service.beta.kubernetes.io/aws-load-balancer-healthcheck-unhealthy-threshold: "2", ` +
	`service.beta.kubernetes.io/aws-load-balancer-healthcheck-interval: "6"}}, spec: {type: LoadBalancer, externalTrafficPolicy: Local, ` +
	`selector: {app.kubernetes.io/instance: lab}, ports: [{name: http, port: 80, targetPort: http}]}}'`

// possibleEvents has one of each that the cluster allows. They name only nodes that start with
// a pod: which of the others a new pod gets is luck, which the two halves would not share.
func possibleEvents(d dice, c cluster) []event {
	host := func() string { return scenario.NodeName(d.between(1, c.replicas)) }
	on := func(draw func(node string) event) event { return draw(host()) }
	events := []event{
		happening(cordonsAll, "cordon every node", instant(0, "kubectl: cordon --selector=kubernetes.io/os")),
		on(func(node string) event {
			return happening(cordons, "cordon "+node, instant(0, "kubectl: cordon "+node))
		}),
		on(func(node string) event {
			return happening(cordons, "cordon "+node+" for a while", instant(0, "kubectl: cordon "+node), instant(d.between(4, 14), "kubectl: uncordon "+node))
		}),
		on(func(node string) event {
			return happening(cordons, "drain "+node, lasting("drain: "+node, "interruptAfter: 25s"))
		}),
		on(func(node string) event {
			return happening(cordons, "begin to drain "+node, lasting("drain: "+node, fmt.Sprintf("interruptAfter: %ds", d.between(3, 7))))
		}),
		happening(other, "roll out", instant(0, kubectl("rollout restart %s", c.object()))),
		happening(other, "delete every pod", instant(0, kubectl("delete pods --selector=app.kubernetes.io/instance=lab --wait=false"))),
		on(func(node string) event {
			return happening(other, "delete the pod of "+node,
				instant(0, kubectl("delete pods --selector=app.kubernetes.io/instance=lab --field-selector=spec.nodeName=%s --wait=false", node)))
		}),
		on(func(node string) event {
			return happening(other, "the pod of "+node+" fails its probe", instant(0, "unready: "+node, fmt.Sprintf("for: %ds", d.between(6, 18))))
		}),
		happening(other, "add a Service under Local", instant(0, secondService)),
	}
	if c.workload != scenario.DaemonSet {
		scale := func(at, replicas int) action {
			return instant(at, kubectl("scale %s --replicas=%d", c.object(), replicas))
		}
		events = append(events, pick(d,
			happening(scales, "scale down", scale(0, c.replicas-1)),
			happening(scales, "scale down and up again", scale(0, c.replicas-1), scale(d.between(3, 10), c.replicas))))
	}
	if c.nodes > 1 {
		events = append(events, on(func(node string) event { return happening(removesNode, "scale in "+node, instant(0, "scaleIn: "+node)) }))
	}
	if !c.cramped() {
		events = append(events,
			on(func(node string) event {
				return happening(removesNode, "cluster-autoscaler removes "+node, lasting("autoscaler: "+node, "after: 3s"))
			}),
			on(func(node string) event {
				return happening(removesNode, "Karpenter removes "+node, lasting("karpenter: "+node, "after: 3s"))
			}))
	}
	return events
}

// drawEvents returns two or three, in the order in which they begin.
func drawEvents(d dice, c cluster) (events []event) {
	possible, wanted := possibleEvents(d, c), d.between(2, 3)
	// One node at most is removed, and none while every node is cordoned: those removers would not pick it.
	exclusive := func(e event) bool { return e.kind == removesNode || e.kind == cordonsAll }
	for _, i := range d.Perm(len(possible)) {
		if e := possible[i]; len(events) < wanted && (!exclusive(e) || !slices.ContainsFunc(events, exclusive)) {
			events = append(events, e)
		}
	}
	// Room that is taken away after a pod has moved without offramp, and before it has with it, would fail any hold at all.
	if c.cramped() || slices.ContainsFunc(events, func(e event) bool { return e.kind == cordonsAll }) {
		slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(min(a.kind, scales), min(b.kind, scales)) })
	}
	return events
}

// drawFault returns one that ends by itself.
func drawFault(d dice) event {
	outage := pick(d, slices.DeleteFunc(slices.Clone(cloud.Outages), func(o cloud.Outage) bool { return o == cloud.NoOutage })...)
	aws := happening(other, "the fault "+string(outage)+" in AWS", instant(0, "aws: "+string(outage)), instant(d.between(10, 25), "aws: "+string(cloud.NoOutage)))
	return pick(d, aws, aws,
		happening(other, "the leader crashes", lasting("crash: leader", "only: offramp")),
		// The leader needs 10 s to notice, and must do so before the lease is free.
		happening(other, "no replica leads", lasting("depose: true", "only: offramp"), instant(22, "kubectl: -n offramp delete lease offramp", "only: offramp")),
		happening(other, "the API server is slow", instant(0, fmt.Sprintf("slowAPI: %ds", d.between(1, 3))), instant(d.between(10, 20), "slowAPI: 0s")),
	)
}
