package model

import (
	"fmt"
	"slices"
	"time"
)

// pool is a set of targets under one set of rules: a Classic balancer or a target group.
type pool struct {
	cloud      *Cloud
	classic    bool
	name       string
	label      string // what events call it
	arn        string // target groups only
	port       int32  // target groups only
	tags       Tags   // target groups only
	http       bool   // a group for an ALB
	targetType TargetType
	created    time.Time

	check  HealthCheck
	lag    time.Duration
	drains bool
	settings

	targets []*target
	turns   map[balancerNode]int
}

type phase int

const (
	registered phase = iota
	draining
	drained
)

type target struct {
	instance *instance
	port     int32 // 0 on a Classic balancer, where the listener decides
	phase    phase
	since    time.Time // when the phase began
	health   State     // never Draining: checks go on whatever the phase
	checks   checkRecord
	// changedAt is the time of the last change that the balancer's nodes learn of late,
	// and wasServing whether each takes the target for healthy until it has.
	changedAt  time.Time
	wasServing bool
	// wasOnTrial is wasServing for a target that had yet to pass a check.
	wasOnTrial bool
	// isNew is set, for a new node or balancer, from the first registration until it passes a check or starts over.
	isNew bool
	// knownAt is when the data plane learns of a registration.
	knownAt time.Time
	// flowsEnd is set from the failure of its checks until the balancer gives up its flows.
	flowsEnd time.Time
	flows    map[*flow]struct{}
	// fullyDrained is set if draining took time, and ran all of it.
	fullyDrained bool
	// spare has the idle connections that HTTP listeners keep, the longest idle first.
	spare []*upstream
}

func (t *target) state() State {
	if t.phase != registered {
		return Draining
	}
	return t.health
}

func (t *target) cutFlows() {
	for f := range t.flows {
		if t.phase == drained && t.fullyDrained && f.began.Before(t.since) {
			f.note(Loss{OutlastedDraining: true})
		}
		f.cut()
	}
	clear(t.flows)
	t.closeSpares()
}

func (p *pool) cutFlows() {
	for _, t := range p.targets {
		t.cutFlows()
	}
}

func (p *pool) unattached() bool { return slices.Contains(p.cloud.unattached, p) }

func (p *pool) find(id string, port int32) *target {
	for _, t := range p.targets {
		if t.instance.id == id && t.port == port {
			return t
		}
	}
	return nil
}

func (p *pool) announce(t *target, what string) {
	p.cloud.announce(fmt.Sprintf("%s %s %s", t.instance.id, what, p.label))
}

func (p *pool) register(i *instance, port int32) {
	unverified := p.cloud.options.Unverified
	t := p.find(i.id, port)
	switch {
	case t == nil:
		t = &target{instance: i, port: port, flows: map[*flow]struct{}{}}
		p.targets = append(p.targets, t)
		p.startOver(t)
		t.isNew = p.isNew(i)
	case t.phase == registered:
		return
	case t.phase == draining && p.classic && !unverified.ClassicRegistersDraining:
		p.announce(t, "is still draining, so its registration is ignored by")
		return
	case t.phase == drained || !unverified.ReregistrationSkipsInitial:
		p.startOver(t)
	}
	t.phase, t.since = registered, p.cloud.now
	p.announce(t, "registered with")
}

func (p *pool) startOver(t *target) {
	t.health, t.flowsEnd, t.isNew = Initial, time.Time{}, false
	t.knownAt = p.cloud.now.Add(p.cloud.options.RegistrationLag)
	t.checks = checkRecord{epoch: t.checks.epoch + 1, due: t.knownAt}
}

func (p *pool) deregister(t *target) {
	if t.phase != registered {
		return
	}
	p.startLag(t)
	t.phase, t.since = draining, p.cloud.now
	p.announce(t, "deregistered from")
	if !p.drains {
		p.endDraining(t)
	}
}

func (p *pool) endDraining(t *target) {
	t.fullyDrained = p.drains && p.drainingTime > 0 && p.cloud.now.Sub(t.since) >= p.drainingTime
	t.phase, t.since = drained, p.cloud.now
	if p.cutsAfterDrain {
		t.cutFlows()
	}
}

// startLag keeps the data plane's present view of a target that is about to change.
func (p *pool) startLag(t *target) {
	if !p.lagging(t) || t.state() == Healthy || p.onTrial(t) {
		t.wasServing, t.wasOnTrial, t.changedAt = t.state() == Healthy, p.onTrial(t), p.cloud.now
	}
}

// lagging reports whether any of the balancer's nodes has yet to learn of the target's last change.
func (p *pool) lagging(t *target) bool {
	return p.cloud.now.Before(t.changedAt.Add(max(p.lag, p.cloud.options.Tail.Lag)))
}

func (p *pool) advance() {
	now := p.cloud.now
	for _, t := range p.targets {
		if t.phase == draining {
			// Only a Classic balancer ends early: elsewhere draining is a timer.
			idle := p.classic && len(t.flows) == 0 && !p.lagging(t)
			if idle || now.Sub(t.since) >= p.drainingTime {
				p.endDraining(t)
				p.announce(t, "drained from")
			}
		}
		// This also cuts what arrives during a lag that outlasts the draining.
		if t.phase == drained && p.cutsAfterDrain {
			t.cutFlows()
		}
		p.endUnhealthyFlows(t)
		if t.phase != drained || len(t.flows) > 0 {
			p.checkIfDue(t)
		}
	}
}

func (p *pool) where(keep func(*target) bool) []*target {
	return slices.DeleteFunc(slices.Clone(p.targets), func(t *target) bool { return !keep(t) })
}
