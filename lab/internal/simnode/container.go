package simnode

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/offramp-dev/offramp/lab/internal/nginx"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

const (
	ingressProgram = "/nginx-ingress-controller"
	// minimumGrace always remains for SIGTERM, however long preStop took.
	minimumGrace = 2 * time.Second
)

// container imitates ingress-nginx's controller if that is what it runs. Any
// other program does nothing, passes its probes and exits at SIGTERM.
type container struct {
	pod   *pod
	spec  corev1.Container
	nginx *nginx.Server
	ready atomic.Bool

	// terminate sends SIGTERM, which closes terminated. kill sends SIGKILL.
	terminate  func()
	terminated chan struct{}
	kill       context.CancelFunc
	exited     chan struct{}
}

func startContainer(ctx context.Context, p *pod, spec corev1.Container) *container {
	c := &container{pod: p, spec: spec, terminated: make(chan struct{}), exited: make(chan struct{})}
	c.terminate = sync.OnceFunc(func() {
		p.log.Info("SIGTERM", "container", spec.Name)
		close(c.terminated)
	})
	ctx, c.kill = context.WithCancel(ctx)

	if slices.Contains(slices.Concat(spec.Command, spec.Args), ingressProgram) {
		var err error
		if c.nginx, err = nginx.Start(ctx, &p.node.pool.ledger); err != nil {
			p.log.Error("nginx did not start", "error", err)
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
	defer close(c.exited)
	select {
	case <-ctx.Done():
		return
	case <-c.terminated:
	}
	if c.nginx != nil && sandbox.Sleep(ctx, c.secondsFlag("--shutdown-grace-period", 0)) == nil {
		c.nginx.Quit()
		<-c.nginx.Exited()
		_ = sandbox.Sleep(ctx, c.secondsFlag("--post-shutdown-grace-period", 10))
	}
}

func (c *container) secondsFlag(name string, fallback int32) time.Duration {
	for _, arg := range c.spec.Args {
		if text, ok := strings.CutPrefix(arg, name+"="); ok {
			if n, err := strconv.ParseInt(text, 10, 32); err == nil {
				return seconds(n)
			}
		}
	}
	return seconds(fallback)
}

func seconds[N int32 | int64](n N) time.Duration { return time.Duration(n) * time.Second }

// probeReadiness applies the probe's timing to a check that fails from SIGTERM on, as ingress-nginx's does.
func (c *container) probeReadiness(ctx context.Context, probe corev1.Probe) {
	var streak int32
	for pause := probe.InitialDelaySeconds; sandbox.Sleep(ctx, seconds(pause)) == nil; pause = probe.PeriodSeconds {
		passes, threshold := true, probe.SuccessThreshold
		select {
		case <-c.terminated:
			passes, threshold = false, probe.FailureThreshold
		default:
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
		select {
		case c.pod.probed <- struct{}{}:
		default:
		}
	}
}

// stop runs preStop, sends SIGTERM, and sends SIGKILL when the grace period is over.
func (c *container) stop(ctx context.Context, grace time.Duration) {
	deadline := time.Now().Add(grace)
	if c.spec.Lifecycle != nil && c.spec.Lifecycle.PreStop != nil && grace > 0 {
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
