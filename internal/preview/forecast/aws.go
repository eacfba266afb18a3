package forecast

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
)

// aws plays the balancers, and their owners. Every read shows the present.
type aws struct {
	w      *world
	denied bool
	// ports has one for each balancer's new targets.
	ports map[v1alpha1.BalancerRef]int32
	// coming has each target's next change of health.
	coming map[v1alpha1.TargetRef]change
}

type change struct {
	to v1alpha1.Health
	at time.Time
}

func newAWS(w *world, c Cluster) aws {
	a := aws{w, c.DeregistrationDenied, map[v1alpha1.BalancerRef]int32{}, map[v1alpha1.TargetRef]change{}}
	w.Readings = map[v1alpha1.BalancerRef]model.Reading{}
	for i := range w.Balancers {
		b := &w.Balancers[i]
		reading := model.Reading{
			Err: c.Unreadable[b.BalancerRef], Members: make(map[v1alpha1.Target]model.Member, len(b.Stored)),
			Failures: map[v1alpha1.Target]model.Failure{},
		}
		if reading.Err == nil {
			reading.At = w.Now
		}
		w.Readings[b.BalancerRef] = reading
		a.load(b, reading)
	}
	return a
}

// load takes a Ready pod for healthy where it is a target itself: an idle group's members may be minutes old.
func (a aws) load(b *model.Balancer, reading model.Reading) {
	for _, stored := range b.Stored {
		a.ports[b.BalancerRef] = stored.Port
		member := model.Member{Health: stored.Health, Shifted: stored.Shifted, Since: stored.Since.Time}
		switch ref := (v1alpha1.TargetRef{Balancer: b.BalancerRef, Target: stored.Target}); stored.Health {
		case v1alpha1.HealthDraining:
			member.LeftAt = member.Since
			a.coming[ref] = change{v1alpha1.HealthGone, member.Since.Add(seconds(b.DrainingSeconds))}
		case v1alpha1.HealthInitial:
			a.coming[ref] = change{v1alpha1.HealthHealthy, member.Since.Add(a.registrationTime(b))}
		default:
		}
		reading.Members[stored.Target] = member
	}
	for _, pod := range a.w.pods {
		if b.TargetType != v1alpha1.TargetTypeIP || reading.Err != nil || !pod.IsBehind(b) || !pod.counts() {
			continue
		}
		listed := func(ref v1alpha1.TargetRef) bool { return reading.Members[ref.Target].Health != "" }
		if refs := a.targetsOf(b, pod.Addresses...); len(refs) > 0 && !slices.ContainsFunc(refs, listed) {
			reading.Members[refs[0].Target] = model.Member{Health: v1alpha1.HealthHealthy, Since: pod.ReadySince}
		}
	}
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }

// checks is how long so many checks in a row take, on average.
func checks(b *model.Balancer, n int32) time.Duration {
	return max(0, seconds(b.CheckSeconds*n)-seconds(b.CheckSeconds)/2)
}

// registrationTime takes a target group to learn of a new target a little sooner than of one that has left.
func (a aws) registrationTime(b *model.Balancer) time.Duration {
	switch settle := a.w.Settings.Settle.For(b.Kind); b.Kind {
	case v1alpha1.KindCLB:
		return checks(b, b.HealthyChecks)
	case v1alpha1.KindNLB:
		return settle * 3 / 4
	default:
		return settle / 3
	}
}

func (a aws) targetsOf(b *model.Balancer, ids ...string) (refs []v1alpha1.TargetRef) {
	for _, id := range ids {
		refs = append(refs, v1alpha1.TargetRef{
			Balancer: b.BalancerRef, Target: v1alpha1.Target{ID: id, Port: a.ports[b.BalancerRef]},
		})
	}
	return refs
}

func (a aws) health(ref v1alpha1.TargetRef) v1alpha1.Health {
	return a.w.Readings[ref.Balancer].Member(ref.Target).Health
}

func (a aws) set(ref v1alpha1.TargetRef, health v1alpha1.Health) {
	reading, known := a.w.Readings[ref.Balancer]
	if delete(a.coming, ref); !known || reading.Err != nil {
		return
	}
	member := reading.Member(ref.Target)
	if health.Registered() {
		member.LeftAt = time.Time{}
	} else {
		member.LeftAt = cmp.Or(member.LeftAt, a.w.Now)
	}
	member.Health, member.Since = health, a.w.Now
	reading.Members[ref.Target] = member
	a.w.moved()
}

// ask is offramp's deregistration.
func (a aws) ask(ref v1alpha1.TargetRef) {
	if failures := a.w.Readings[ref.Balancer].Failures; !a.denied {
		a.deregister(ref)
	} else if failures != nil {
		failures[ref.Target] = model.Failure{At: a.w.Now, Err: fmt.Errorf("deregister: %w", model.ErrDenied)}
	}
}

func (a aws) deregister(ref v1alpha1.TargetRef) {
	if a.health(ref).Registered() {
		a.set(ref, v1alpha1.HealthDraining)
		a.coming[ref] = change{v1alpha1.HealthGone, a.w.Now.Add(seconds(a.w.View().Balancer(ref.Balancer).DrainingSeconds))}
	}
}

func (a aws) register(ref v1alpha1.TargetRef) {
	b := a.w.View().Balancer(ref.Balancer)
	ignored := a.health(ref) == v1alpha1.HealthDraining && b.Kind == v1alpha1.KindCLB
	if !a.health(ref).Registered() && !ignored {
		a.set(ref, v1alpha1.HealthInitial)
		a.coming[ref] = change{v1alpha1.HealthHealthy, a.w.Now.Add(a.registrationTime(b))}
		if !ref.IsAddress() {
			a.check(b, a.w.View().NodeOfInstance(ref.ID).Name)
		}
	}
}

// follow is told of each change to a pod. The owner of a group with ip targets then registers all of its endpoints.
func (a aws) follow(pod *Pod, endpointsChanged bool) {
	for _, b := range a.w.View().BalancersOf(&pod.Pod) {
		switch {
		case !b.Found():
		case b.TargetType != v1alpha1.TargetTypeIP:
			a.check(b, pod.NodeName)
		case endpointsChanged:
			a.followEndpoints(b, pod)
		}
	}
}

func (a aws) followEndpoints(b *model.Balancer, changed *Pod) {
	for _, ref := range a.targetsOf(b, changed.Addresses...) {
		switch {
		case !changed.counts():
			a.deregister(ref)
		case changed.GatedFor > 0:
			// Its readiness gate has waited for that.
			a.set(ref, v1alpha1.HealthHealthy)
		case !a.health(ref).Registered():
			// A rollout asks for the next old pod before any read has shown the new one.
			a.coming[ref] = change{v1alpha1.HealthInitial, a.w.Now.Add(shortestLook)}
		}
	}
	for _, pod := range a.w.pods {
		refs := a.targetsOf(b, pod.Addresses...)
		registered := func(ref v1alpha1.TargetRef) bool {
			return a.health(ref).Registered() || a.coming[ref].to == v1alpha1.HealthInitial
		}
		if pod.counts() && pod.IsBehind(b) && len(refs) > 0 && !slices.ContainsFunc(refs, registered) {
			a.register(refs[0])
		}
	}
}

// check follows the health of a node that serves only through its own pods.
func (a aws) check(b *model.Balancer, node string) {
	instance := a.w.Nodes[node].InstanceID
	if instance == "" || route.To(a.w.View(), b.BalancerRef).ForwardsClusterWide() {
		return
	}
	var runs, passes bool
	for _, pod := range a.w.podsWhere(func(pod *Pod) bool { return pod.NodeName == node && pod.IsBehind(b) }) {
		runs, passes = runs || pod.Ready, passes || pod.counts() || len(b.Ports) > 0 && pod.Ready
	}
	ref := a.targetsOf(b, instance)[0]
	next := change{v1alpha1.HealthUnhealthy, a.w.Now.Add(seconds(b.UnhealthyAfterSeconds) - seconds(b.CheckSeconds)/2)}
	if passes {
		next = change{v1alpha1.HealthHealthy, a.w.Now.Add(checks(b, b.HealthyChecks))}
	}
	switch health := a.health(ref); {
	// A Classic balancer's draining ends with the last connection.
	case health == v1alpha1.HealthDraining && b.Kind == v1alpha1.KindCLB && !runs:
		a.coming[ref] = change{v1alpha1.HealthGone, a.w.Now}
	case !health.Registered(), a.coming[ref].to == next.to:
	case health == next.to:
		delete(a.coming, ref)
	default:
		a.coming[ref] = next
	}
}

func (a aws) followLabel(node model.Node) {
	v := a.w.View()
	for _, r := range route.For(v, v.NodeSubject(node)).Found().Where(route.Route.ObeysLabel) {
		if ref := a.targetsOf(r.Balancer, node.InstanceID)[0]; node.Exclusion == model.Nobody {
			a.register(ref)
		} else {
			a.deregister(ref)
			a.check(r.Balancer, node.Name)
		}
	}
}

func (a aws) advance() {
	for ref, next := range a.coming {
		switch {
		case !a.w.reached(next.at):
		case next.to == v1alpha1.HealthInitial:
			delete(a.coming, ref)
			a.register(ref)
		default:
			a.set(ref, next.to)
		}
	}
	for ref, reading := range a.w.Readings {
		if reading.Err == nil {
			reading.At = a.w.Now
			a.w.Readings[ref] = reading
		}
	}
}
