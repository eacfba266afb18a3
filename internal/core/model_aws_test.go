package core_test

import (
	"errors"
	"maps"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// checkTime is how long a health check takes to notice a change, unless a test says otherwise.
const checkTime = 20 * time.Second

var errThrottled = errors.New("rate exceeded")

// balancer is one balancer as it really is, and as the leader's watcher knows it.
type balancer struct {
	model.Balancer
	targets map[string]*target
	// endpoints is what the owner of ip targets last acted on.
	endpoints []string
	// unfound is set while offramp knows only its Service, and wrongCheck while every health check fails.
	unfound, wrongCheck bool

	reading model.Reading
	// queued has the writes not yet sent: true registers.
	queued  map[string]bool
	readDue time.Time
	// readErr and writeErr fail every call while they are set.
	readErr, writeErr error
}

type target struct {
	health v1alpha1.Health
	// since is when health began, and doubted since when it has been out of date.
	since, doubted time.Time
	// stopped is when the balancer last ceased to choose the target.
	stopped time.Time
	// Each is the last moment at which it was so. Empty is a node with no ingress pod.
	healthyAt, quietAt, drainedAt, emptyAt time.Time
	// returnedAt is when someone other than offramp last gave it traffic again.
	returnedAt time.Time
	// ownerLeftAt is when the balancer's owner last did not want it.
	ownerLeftAt time.Time
	// keptOut is set while it is out only because of offramp's call or label, and askedBack if AWS has ignored its registration since.
	keptOut, askedBack bool
	// unread is set while no read has shown its latest registration, and missedHealthy while none has shown its latest recovery.
	unread, missedHealthy bool
	// leftFailingAt is when it was last deregistered, if it was failing its check then.
	leftFailingAt time.Time
	// deniedAt is when AWS last refused a write for it, for good.
	deniedAt time.Time
	// countedOut is set if it was capacity when a bare cordon last claimed it.
	countedOut bool
}

func (b *balancer) byAddress() bool { return b.TargetType == v1alpha1.TargetTypeIP }

func (b *balancer) local() bool {
	return len(b.Ports) > 0 || !b.byAddress() && b.Service.TrafficPolicy == v1alpha1.PolicyLocal
}

func (b *balancer) spread() bool { return !b.byAddress() && !b.local() }

func (b *balancer) checkTime() time.Duration {
	return time.Duration(b.UnhealthyAfterSeconds) * time.Second
}

func (b *balancer) drainingTime() time.Duration {
	return time.Duration(b.DrainingSeconds) * time.Second
}

// targetOfPod is the target through which the balancer reaches a pod directly.
func (b *balancer) targetOfPod(pod *model.Pod) string {
	if b.byAddress() {
		return pod.Addresses[0]
	}
	return "i-" + pod.NodeName
}

// The model's pods p1, p2 have the addresses fd00::1, fd00::2.
func addressOf(pod types.UID) string { return "fd00::" + string(pod[1:]) }

// subjectOf names the node or the pod that a target stands for.
func subjectOf(id string) string {
	if node, ok := strings.CutPrefix(id, "i-"); ok {
		return node
	}
	return "p" + strings.TrimPrefix(id, "fd00::")
}

func (b *balancer) register(id string, now time.Time) {
	t := b.targets[id]
	// A Classic balancer accepts the call for a draining instance, and ignores it.
	if t.health == v1alpha1.HealthGone || t.health == v1alpha1.HealthDraining && b.Kind != v1alpha1.KindCLB {
		t.health, t.since, t.doubted, t.unread = v1alpha1.HealthInitial, now, now, true
	}
	t.keptOut, t.askedBack = t.keptOut && !t.health.Registered(), !t.health.Registered()
}

func (b *balancer) deregister(id string, now time.Time) {
	if t := b.targets[id]; t.health.Registered() {
		if t.leftFailingAt = now; t.health != v1alpha1.HealthUnhealthy {
			t.stopped, t.leftFailingAt = now, time.Time{}
		}
		t.health, t.since, t.askedBack = v1alpha1.HealthDraining, now, false
	}
}

func healthIf(serves bool) v1alpha1.Health {
	if serves {
		return v1alpha1.HealthHealthy
	}
	return v1alpha1.HealthUnhealthy
}

// changesAt is when a target's health changes if nothing else does. Zero is never.
func (b *balancer) changesAt(t *target, serves bool) time.Time {
	switch {
	case t.health == v1alpha1.HealthDraining:
		return t.since.Add(b.drainingTime())
	case t.health.Registered() && t.health != healthIf(serves):
		return t.doubted.Add(b.checkTime())
	}
	return time.Time{}
}

// advance moves a target on. serves is what a health check would find now.
func (b *balancer) advance(t *target, serves bool, now time.Time, settle time.Duration) {
	truth := healthIf(serves)
	if t.health == v1alpha1.HealthHealthy {
		t.healthyAt = now
	}
	switch {
	case t.health == v1alpha1.HealthDraining && now.Sub(t.since) >= b.drainingTime():
		t.health, t.askedBack = v1alpha1.HealthGone, false
	case !t.health.Registered(), t.health == truth:
		t.doubted = now
	case now.Sub(t.doubted) >= b.checkTime():
		t.health, t.since, t.doubted = truth, now, now
		if serves {
			t.returnedAt, t.healthyAt, t.missedHealthy = now, now, true
		} else {
			t.stopped = now
		}
	}
	if now.Sub(t.stopped) >= settle && (!t.health.Registered() || t.health == v1alpha1.HealthUnhealthy) {
		t.quietAt = now
		if t.health != v1alpha1.HealthDraining {
			t.drainedAt = now
		}
	}
}

func (b *balancer) queue(id string, register bool) {
	b.queued[id] = register
	b.reading.Pending = maps.Clone(b.reading.Pending)
	b.reading.Pending[v1alpha1.Target{ID: id}] = true
}

func (b *balancer) recall(id string, now time.Time) {
	if register, queued := b.queued[id]; queued && !register {
		delete(b.queued, id)
		b.reading.Pending, b.readDue = maps.Clone(b.reading.Pending), now
		delete(b.reading.Pending, v1alpha1.Target{ID: id})
	}
}

func (b *balancer) flush(now time.Time) {
	if len(b.queued) == 0 {
		return
	}
	b.reading.Failures = maps.Clone(b.reading.Failures)
	for id, register := range b.queued {
		delete(b.reading.Failures, v1alpha1.Target{ID: id})
		switch {
		case b.writeErr != nil:
			b.reading.Failures[v1alpha1.Target{ID: id}] = model.Failure{At: now, Err: b.writeErr}
			if errors.Is(b.writeErr, model.ErrDenied) {
				b.targets[id].deniedAt = now
			}
		case register:
			b.register(id, now)
		default:
			t := b.targets[id]
			t.keptOut = t.keptOut || t.health.Registered()
			b.deregister(id, now)
		}
	}
	clear(b.queued)
}

func (b *balancer) read(now time.Time) {
	b.flush(now)
	if b.reading.Err = b.readErr; b.readErr != nil {
		return
	}
	members := map[v1alpha1.Target]model.Member{}
	for id, t := range b.targets {
		member, known := b.reading.Members[v1alpha1.Target{ID: id}]
		switch {
		case !known && t.health == v1alpha1.HealthGone:
			continue
		case t.health.Registered():
			member.LeftAt, member.SeenRegisteredAt, t.unread = time.Time{}, now, false
			t.missedHealthy = t.missedHealthy && t.health != v1alpha1.HealthHealthy
		case known && member.Health.Registered(), !b.reading.At.IsZero() && t.health == v1alpha1.HealthDraining && member.Health != t.health:
			member.LeftAt = now
		}
		if member.Health != t.health {
			member.Health, member.Since = t.health, now
		}
		members[v1alpha1.Target{ID: id}] = member
	}
	served := !b.reading.At.IsZero() && !b.reading.LacksHealthy()
	b.reading.At, b.reading.Members, b.reading.Pending = now, members, map[v1alpha1.Target]bool{}
	if served && b.reading.LacksHealthy() {
		b.reading.EmptiedAt = now
	}
	if !b.readDue.After(now) {
		b.readDue = time.Time{}
	}
}

// forget is what a change of leader does to the watcher.
func (b *balancer) forget() {
	b.reading = model.Reading{Pending: map[v1alpha1.Target]bool{}, Failures: map[v1alpha1.Target]model.Failure{}}
	b.queued, b.readDue = map[string]bool{}, time.Time{}
}
