package play

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
	"github.com/offramp-dev/offramp/lab/internal/traffic"
)

// expectLimit is shorter than patience, so that a failed expectation is reported soon.
const expectLimit = time.Minute

func (p *Play) expect(ctx context.Context, step scenario.Step) error {
	check := func(ctx context.Context) error {
		s, err := p.look(ctx)
		if err != nil {
			return err
		}
		err = errors.Join(p.checkCloud(ctx, step.Expect), inRange("ingress pods", step.Expect.IngressPods, len(s.ingressPods())), p.checkPods(s, step.Expect))
		if p.judgesOfframp() {
			err = errors.Join(err, s.checkOfframp(step.Expect), p.checkEvent(ctx, step.Expect.Event), p.checkWrites(step.Expect.WritesOnlyTo), p.checkFleet(ctx, s, step.Expect), p.checkObservation(s, step.Expect), p.checkArrivals(s, step.Expect), p.checkRelease(step.Expect))
		}
		return err
	}
	if err := sandbox.Eventually(ctx, cmp.Or(step.Within, p.Scenario.Patience(expectLimit)), check); err != nil {
		return err
	}
	return sandbox.Consistently(ctx, step.For, check)
}

func inRange(what string, wanted *scenario.Range, n int) error {
	if wanted != nil && !wanted.Contains(n) {
		return fmt.Errorf("expected %s %s, and found %d", wanted, what, n)
	}
	return nil
}

func (s snapshot) checkOfframp(e *scenario.Expectation) error {
	labelled := count(s.nodes, func(n corev1.Node) bool { return n.Labels[corev1.LabelNodeExcludeBalancers] == v1alpha1.ExclusionValue })
	errs := []error{inRange("labelled nodes", e.Labelled, labelled), inRange("placeholders", e.Placeholders, len(s.placeholders()))}
	for _, wanted := range e.Departures {
		n := count(s.departures, func(d v1alpha1.Departure) bool { return selects(wanted, &d) })
		what := strings.Join(strings.Fields(fmt.Sprintf("departures like [ %s %s %s %s %s %s %s %s %s %s ]",
			wanted.Kind, wanted.Subject, wanted.Cause, wanted.Phase, wanted.Reason, wanted.Released, wanted.Verdict, wanted.Risk, wanted.Message, wanted.Status)), " ")
		if wanted.Returns != nil {
			what += fmt.Sprintf(" with %s returns", wanted.Returns)
		}
		if err := inRange(what, cmp.Or(wanted.Count, &scenario.Range{Least: 1, Open: true}), n); err != nil {
			errs = append(errs, fmt.Errorf("%w among %s", err, describe(s.departures)))
		}
	}
	return errors.Join(errs...)
}

func selects(wanted scenario.Departures, d *v1alpha1.Departure) bool {
	returns := 0
	for _, t := range d.Status.Targets {
		returns += int(t.Returns)
	}
	status, _ := json.Marshal(d.Status)
	return (wanted.Cause == "" || d.Cause(wanted.Cause) != nil) && strings.Contains(string(status), wanted.Status) &&
		fits(wanted.Kind, d.Spec.Subject.Kind) && fits(wanted.Subject, d.Spec.Subject.Name) &&
		fits(wanted.Phase, d.Status.Phase) && fits(wanted.Reason, d.Status.Reason) && fits(wanted.Released, release(d).Reason) &&
		fits(wanted.Verdict, d.Status.Verdict) && fits(wanted.Risk, risk(d).Reason) &&
		strings.Contains(release(d).Message, wanted.Message) && (wanted.Returns == nil || wanted.Returns.Contains(returns))
}

func fits[T ~string](wanted, found T) bool { return wanted == "" || wanted == found }

func release(d *v1alpha1.Departure) *v1alpha1.Moment {
	return cmp.Or(d.Status.Release, &v1alpha1.Moment{})
}

func risk(d *v1alpha1.Departure) *v1alpha1.Moment {
	return cmp.Or(d.Status.Risk, &v1alpha1.Moment{})
}

func describe(departures []v1alpha1.Departure) string {
	var all []string
	for _, d := range departures {
		words := fmt.Sprintln(d.Spec.Subject.Name, d.Status.Phase, d.Status.Reason, release(&d).Reason, d.Status.Verdict, risk(&d).Reason)
		all = append(all, strings.Join(strings.Fields(words), " "))
	}
	return "[ " + strings.Join(all, ", ") + " ]"
}

func (p *Play) checkEvent(ctx context.Context, wanted *scenario.Event) error {
	if wanted == nil {
		return nil
	}
	var events corev1.EventList
	if err := p.Kube.List(ctx, &events, client.MatchingFields{"reason": string(wanted.Reason)}); err != nil {
		return err
	}
	if !slices.ContainsFunc(events.Items, func(e corev1.Event) bool {
		return fits(wanted.Node, e.InvolvedObject.Name) && strings.Contains(e.Message, wanted.Message)
	}) {
		return fmt.Errorf("found no event %s about %s that says %q", wanted.Reason, cmp.Or(wanted.Node, "anything"), wanted.Message)
	}
	return nil
}

func (p *Play) checkCloud(ctx context.Context, e *scenario.Expectation) error {
	errs := []error{inRange("AWS writes", e.AWSWrites, p.awsWrites())}
	routes := p.Routes()
	if len(routes) == 0 && (e.Registered != nil || e.Healthy != nil || len(e.Targets) > 0) {
		errs = append(errs, errors.New("there is no balancer"))
	}
	for _, route := range routes {
		errs = append(errs, p.checkRoute(route, e))
	}
	for key, want := range e.Attributes {
		var values []string
		for _, route := range routes {
			if value, has := route.Attributes()[key]; has {
				values = append(values, value)
			}
		}
		if !slices.Equal(slices.Compact(slices.Clone(values)), []string{want}) {
			errs = append(errs, fmt.Errorf("the balancers have %s=%q, not %q", key, values, want))
		}
	}
	if e.Returned != "" && !p.Returned(e.Returned) {
		errs = append(errs, fmt.Errorf("%s has not left its balancers and come back", e.Returned))
	}
	for _, node := range e.Terminated {
		if !p.Cloud.Terminated(p.InstanceID(node)) {
			errs = append(errs, fmt.Errorf("%s is not terminated", node))
		}
	}
	for _, node := range e.InService {
		if state := p.Group.LifecycleState(p.InstanceID(node)); state != cloud.InService {
			errs = append(errs, fmt.Errorf("%s is in the state %q", node, state))
		}
	}
	if e.FailedOpen != nil {
		calls, err := p.FailedOpen(ctx)
		errs = append(errs, err, inRange("webhook calls that failed open", e.FailedOpen, calls-p.failedOpenBefore))
	}
	if e.Stalled != "" {
		errs = append(errs, p.checkStalled(ctx, e.Stalled))
	}
	return errors.Join(errs...)
}

func (p *Play) awsWrites() int {
	writes := 0
	for action, calls := range p.Cloud.CallsByAction() {
		if !strings.HasPrefix(action, "Describe") && action != "ReceiveMessage" {
			writes += calls
		}
	}
	return writes
}

// checkWrites wants some call for the ingress, so that an offramp which does nothing cannot pass.
func (p *Play) checkWrites(ingress string) error {
	if ingress == "" {
		return nil
	}
	var errs []error
	for _, route := range p.Routes() {
		own := strings.TrimSuffix(route.Service, "-internal") == stage.IngressNamespace+"/"+ingress
		if writes := route.Writes(); own != (writes > 0) {
			errs = append(errs, fmt.Errorf("the balancer of %s has had %d writes", route.Service, writes))
		}
	}
	return errors.Join(errs...)
}

func (p *Play) checkStalled(ctx context.Context, action string) error {
	if p.stalls[action] == nil {
		return fmt.Errorf("%s is not stalled", action)
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
	defer cancel()
	if p.stalls[action].Wait(ctx) != nil {
		return fmt.Errorf("no call of %s has arrived", action)
	}
	return nil
}

func (p *Play) checkRoute(route traffic.Route, e *scenario.Expectation) error {
	members, registered := route.Members(), route.Registered()
	is := func(id string, state scenario.TargetState) bool {
		own := slices.DeleteFunc(slices.Clone(members), func(m cloud.Member) bool { return m.ID != id })
		all := func(s cloud.State) bool {
			return !slices.ContainsFunc(own, func(m cloud.Member) bool { return m.State != s })
		}
		switch state {
		case scenario.Healthy:
			return slices.Contains(registered, id) && all(cloud.Healthy)
		case scenario.Deregistered:
			return all(cloud.Draining)
		case scenario.Gone:
			return len(own) == 0
		default:
			return slices.Contains(registered, id)
		}
	}
	errs := []error{
		inRange("registered targets", e.Registered, len(registered)),
		inRange("healthy targets", e.Healthy, count(registered, func(id string) bool { return is(id, scenario.Healthy) })),
	}
	for node, state := range e.Targets {
		if !route.ByAddress() && !is(p.InstanceID(node), state) {
			errs = append(errs, fmt.Errorf("%s is not %s in the balancer of %s", node, state, route.Service))
		}
	}
	return errors.Join(errs...)
}

func count[T any](items []T, counts func(T) bool) int {
	n := 0
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}
