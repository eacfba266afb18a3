package simnode

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/offramp-dev/offramp/lab/internal/nginx"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

// minimumGrace always remains for SIGTERM, however long preStop took.
const minimumGrace = 2 * time.Second

// container runs the imitation of its program.
type container struct {
	pod     *pod
	spec    corev1.Container
	program program
	// server is nil unless the program is a proxy.
	server *nginx.Server
	// failing is what the program's own health check says, and ready what the kubelet has made of that.
	failing, ready atomic.Bool

	// terminate sends SIGTERM, which closes terminated. kill sends SIGKILL.
	terminate  func()
	terminated chan struct{}
	kill       context.CancelFunc
	exited     chan struct{}
	// drained is closed by a shutdown manager that has done its work.
	drained chan struct{}
}

func startContainer(ctx context.Context, p *pod, spec corev1.Container) *container {
	c := &container{
		pod: p, spec: spec, program: programOf(&spec),
		terminated: make(chan struct{}), exited: make(chan struct{}), drained: make(chan struct{}),
	}
	c.terminate = sync.OnceFunc(func() {
		p.log.Info("SIGTERM", "container", spec.Name)
		c.failing.Store(true)
		close(c.terminated)
	})
	ctx, c.kill = context.WithCancel(ctx)

	if c.program == crashing {
		close(c.exited)
		return c
	}
	if c.program.serves() {
		var err error
		if c.server, err = nginx.Start(ctx, &p.node.pool.ledger, durationFlag(spec.Args, "--slow-start", 0)); err != nil {
			p.log.Error("The proxy did not start", "error", err)
			c.terminate()
		}
	}
	go c.runProgram(ctx)
	if spec.ReadinessProbe == nil {
		c.ready.Store(true)
	} else {
		go c.probeReadiness(ctx, *spec.ReadinessProbe)
	}
	return c
}

func (c *container) runProgram(ctx context.Context) {
	defer c.pod.noteChange()
	defer close(c.exited)
	var done <-chan time.Time
	if work := durationFlag(c.spec.Args, workFlag, 0); work > 0 {
		done = time.After(work)
	}
	killed := false
	select {
	case <-ctx.Done():
	case <-done:
	case <-c.terminated:
		c.shutDown(ctx)
		if done != nil && slices.Contains(c.spec.Args, "--finish-first") {
			select {
			case <-ctx.Done():
			case <-done:
			}
		} else {
			// Its work is lost.
			killed = done != nil
		}
	}
	c.pod.node.pool.ended(Fate{Pod: c.pod.object.Name, Killed: killed || ctx.Err() != nil})
}

func (c *container) failsCheck() bool { return c.failing.Load() || c.pod.ailments.Load() > 0 }

func (c *container) hasExited() bool {
	select {
	case <-c.exited:
		return true
	default:
		return false
	}
}

// listener returns the real address behind one of the container's ports, if anything listens there.
func (c *container) listener(port int32) (string, bool) {
	if c.hasExited() {
		return "", false
	}
	n := slices.IndexFunc(c.spec.Ports, func(p corev1.ContainerPort) bool { return p.ContainerPort == port })
	checked := false
	if probe := c.spec.ReadinessProbe; probe != nil && probe.HTTPGet != nil {
		named := probe.HTTPGet.Port
		checked = named.IntVal == port || n >= 0 && named.StrVal != "" && named.StrVal == c.spec.Ports[n].Name
	}
	switch {
	case c.server == nil:
		return "", false
	case checked && c.failsCheck():
		return c.pod.node.pool.unhealthy, true
	case checked:
		return c.pod.node.pool.healthy, true
	case n >= 0:
		return c.server.Address()
	}
	return "", false
}

func seconds[N int32 | int64](n N) time.Duration { return time.Duration(n) * time.Second }

// probeReadiness applies the probe's timing to the program's own check.
func (c *container) probeReadiness(ctx context.Context, probe corev1.Probe) {
	var streak int32
	for pause := probe.InitialDelaySeconds; sandbox.Sleep(ctx, seconds(pause)) == nil; pause = probe.PeriodSeconds {
		passes, threshold := true, probe.SuccessThreshold
		if c.failsCheck() {
			passes, threshold = false, probe.FailureThreshold
		}
		if passes == c.ready.Load() {
			streak = 0
			continue
		}
		if streak++; streak < threshold {
			continue
		}
		streak = 0
		c.ready.Store(passes)
		c.pod.log.Info("Readiness changed", "ready", passes)
		c.pod.noteChange()
	}
}

// stop runs preStop, sends SIGTERM, and sends SIGKILL when the grace period is over.
func (c *container) stop(ctx context.Context, grace time.Duration) {
	deadline := time.Now().Add(grace)
	if c.spec.Lifecycle != nil && c.spec.Lifecycle.PreStop != nil && grace > 0 && c.program != crashing {
		hookCtx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		if err := c.preStop(hookCtx, c.spec.Lifecycle.PreStop); err != nil {
			c.pod.log.Warn("The preStop hook failed", "container", c.spec.Name, "error", err)
		}
	}
	c.terminate()
	select {
	case <-c.exited:
	case <-time.After(max(time.Until(deadline), minimumGrace)):
		c.pod.log.Warn("SIGKILL", "container", c.spec.Name)
	}
	c.kill()
}
