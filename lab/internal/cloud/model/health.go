package model

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// checkRecord is the recent history of a target's health checks.
type checkRecord struct {
	epoch    int // tells the results of an earlier registration apart
	due      time.Time
	running  bool
	passes   int
	failures int
}

func (p *pool) checkIfDue(t *target) {
	c := p.cloud
	if t.checks.running || c.now.Before(t.checks.due) || p.unattached() {
		return
	}
	t.checks.running, t.checks.due = true, c.now.Add(p.check.Interval)
	epoch, check, b := t.checks.epoch, p.check, p.balancer()
	c.checking++
	c.workers.Go(func() {
		passed := p.poll(c.ctx, b, t, check)
		unlock := c.lock()
		if t.checks.epoch == epoch && c.ctx.Err() == nil {
			t.checks.running = false
			p.record(t, passed)
		}
		unlock()
		b.openAhead(t)
		defer c.lock()()
		c.checking--
	})
}

// networkCheckers is how many places an NLB checks each target from.
const networkCheckers = 3

// poll runs one round of checks, and goes by their majority. The caller must not hold the lock.
func (p *pool) poll(ctx context.Context, b *Balancer, t *target, check HealthCheck) bool {
	if p.classic || p.http {
		return p.probe(ctx, b, t, check)
	}
	var checkers sync.WaitGroup
	var passes atomic.Int32
	for range networkCheckers {
		checkers.Go(func() {
			if p.probe(ctx, b, t, check) {
				passes.Add(1)
			}
		})
	}
	checkers.Wait()
	return passes.Load() > networkCheckers/2
}

func (p *pool) warmUp(ctx context.Context, b *Balancer, t *target, check HealthCheck) {
	passed := p.poll(ctx, b, t, check)
	defer p.cloud.lock()()
	t.checks = checkRecord{epoch: t.checks.epoch + 1, due: p.cloud.now.Add(p.check.Interval)}
	t.health, t.knownAt, t.wasOnTrial, t.isNew = Unhealthy, p.cloud.now, false, false
	if passed {
		t.health = Healthy
	}
}

func (p *pool) probe(ctx context.Context, b *Balancer, t *target, check HealthCheck) bool {
	ctx, cancel := context.WithTimeout(ctx, check.Timeout)
	defer cancel()
	conn, err := b.reach(ctx, t.instance, cmp.Or(check.Port, t.port))
	if err != nil {
		return false
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if check.Path == "" {
		return true
	}
	const request = "GET %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: ELB-HealthChecker/2.0\r\nConnection: close\r\n\r\n"
	if _, err := fmt.Fprintf(conn, request, check.Path, t.instance.id); err != nil {
		return false
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return false
	}
	_ = response.Body.Close()
	if p.classic || p.http {
		return response.StatusCode == http.StatusOK
	}
	return response.StatusCode >= 200 && response.StatusCode <= 399
}

func (p *pool) record(t *target, passed bool) {
	if passed {
		t.checks.passes, t.checks.failures = t.checks.passes+1, 0
		oneIsEnough := t.health == Initial && !p.classic
		if t.health != Healthy && (oneIsEnough || t.checks.passes >= p.check.HealthyThreshold) {
			p.setHealth(t, Healthy)
		}
		return
	}
	t.checks.passes, t.checks.failures = 0, t.checks.failures+1
	if t.health == Unhealthy || t.checks.failures < p.check.UnhealthyThreshold {
		return
	}
	if !p.classic && t.phase == registered {
		p.startLag(t)
	}
	p.setHealth(t, Unhealthy)
	// An ALB, and a Classic balancer that drains, let the flows finish.
	if p.cutsUnhealthy || !p.classic && !p.http {
		t.flowsEnd = p.cloud.now.Add(p.unhealthyDraining)
		p.endUnhealthyFlows(t)
	}
}

func (p *pool) endUnhealthyFlows(t *target) {
	if t.flowsEnd.IsZero() || p.cloud.now.Before(t.flowsEnd) {
		return
	}
	t.flowsEnd = time.Time{}
	spared := t.phase != registered && p.cloud.options.Unverified.FailedChecksSpareDraining
	if !p.failsOpen(t.instance.zone) && !spared && len(t.flows) > 0 {
		p.announce(t, fmt.Sprintf("failed its checks: %d connections reset by", len(t.flows)))
		t.cutFlows()
	}
}

func (p *pool) setHealth(t *target, health State) {
	t.health, t.flowsEnd, t.isNew = health, time.Time{}, t.isNew && health != Healthy
	if t.phase == registered {
		p.announce(t, "is "+string(health)+" in")
	}
}
