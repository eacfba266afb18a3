package simnode

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

// pod is the kubelet's worker for one pod.
type pod struct {
	node *Node
	// object is the pod as first seen. What the kubelet reads of it cannot change.
	object *corev1.Pod
	ips    []string
	log    *slog.Logger

	// stop carries the grace period, and changed says that a container has exited, or its readiness changed.
	stop    chan time.Duration
	changed chan struct{}
	// removed is set once the pod's object is gone.
	removed atomic.Bool
	// ailments counts the standing reasons for which its health checks fail.
	ailments atomic.Int32

	mu         sync.Mutex
	containers []*container
}

func newPod(node *Node, object *corev1.Pod, ips []string) *pod {
	return &pod{
		node: node, object: object, ips: ips, stop: make(chan time.Duration, 1), changed: make(chan struct{}, 1),
		log: node.pool.config.Log.With("node", node.spec.Name, "pod", object.Name),
	}
}

func (p *pod) askToStop(grace time.Duration) {
	select {
	case p.stop <- grace:
	default:
	}
}

func (p *pod) noteChange() {
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

func (p *pod) run(ctx context.Context) {
	started := metav1.Now()
	// job is nil unless the pod ends with its first container.
	var job *container
	works := durationFlag(p.object.Spec.Containers[0].Args, workFlag, 0) > 0
	if owner := metav1.GetControllerOf(p.object); owner != nil && owner.Kind == "Job" && !works {
		p.report(ctx, corev1.PodSucceeded, started)
	} else {
		p.startContainers(ctx)
		p.report(ctx, corev1.PodRunning, started)
		if works && p.object.Spec.RestartPolicy != corev1.RestartPolicyAlways {
			job = p.containers[0]
		}
	}

	// Readiness goes on being reported while the pod stops.
	phase, stop, stopped := corev1.PodRunning, p.stop, make(chan struct{})
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.changed:
			if job != nil && job.hasExited() && stop != nil {
				phase = corev1.PodSucceeded
			}
			p.report(ctx, phase, started)
		case grace := <-stop:
			stop = nil
			go func() {
				defer close(stopped)
				p.stopContainers(ctx, grace)
			}()
		case <-stopped:
			p.report(ctx, corev1.PodSucceeded, started)
			p.remove(ctx)
			return
		}
	}
}

func (p *pod) startContainers(ctx context.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, spec := range p.object.Spec.Containers {
		p.containers = append(p.containers, startContainer(ctx, p, spec))
	}
}

func (p *pod) stopContainers(ctx context.Context, grace time.Duration) {
	p.log.Info("Stopping", "grace", grace)
	var stopping sync.WaitGroup
	for _, c := range p.containers {
		stopping.Go(func() { c.stop(ctx, grace) })
	}
	stopping.Wait()
	p.log.Info("Stopped")
}

// remove is the kubelet's final delete.
func (p *pod) remove(ctx context.Context) {
	p.retry(ctx, "delete", func() error {
		return p.node.client.CoreV1().Pods(p.object.Namespace).Delete(ctx, p.object.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64), Preconditions: metav1.NewUIDPreconditions(string(p.object.UID)),
		})
	})
}

// retry repeats a write until it succeeds, or the pod is gone or replaced by one of the same name.
func (p *pod) retry(ctx context.Context, action string, write func() error) {
	for {
		err := write()
		// A node that asks for a pod which is gone is told that it may not.
		if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) || p.removed.Load() || ctx.Err() != nil {
			return
		}
		p.log.Warn("A write failed", "action", action, "error", err)
		if sandbox.Sleep(ctx, time.Second) != nil {
			return
		}
	}
}

func (p *pod) container(name string) *container {
	return p.find(func(c *container) bool { return c.spec.Name == name })
}

func (p *pod) running(wanted program) *container {
	return p.find(func(c *container) bool { return c.program == wanted })
}

func (p *pod) find(match func(*container) bool) *container {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := slices.IndexFunc(p.containers, match); n >= 0 {
		return p.containers[n]
	}
	return nil
}

// listener returns the real address behind one of the pod's ports, if anything listens there.
func (p *pod) listener(port int32) (address string, listening bool) {
	p.find(func(c *container) bool {
		address, listening = c.listener(port)
		return listening
	})
	return address, listening
}

// hostListener is listener for a port of the pod's node.
func (p *pod) hostListener(port int32) (string, bool) {
	if p.object.Spec.HostNetwork {
		return p.listener(port)
	}
	for _, c := range p.object.Spec.Containers {
		for _, declared := range c.Ports {
			if declared.HostPort == port {
				return p.listener(declared.ContainerPort)
			}
		}
	}
	return "", false
}
