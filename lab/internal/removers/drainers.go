package removers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

const (
	accountPrefix = "system:serviceaccount:kube-system:"
	administrator = "system:masters"

	handlerLimit = 2 * time.Minute
	eksLimit     = 15 * time.Minute
	rebootTime   = 5 * time.Second
	// stormRate is the evictions of one pod in a second at which kured would be a burden on the API server.
	stormRate = 5
)

// drain is kubectl's, whose library the originals use.
func (r Removers) drain(ctx context.Context, name, account string, limit time.Duration) error {
	_, err := r.Kubectl(ctx, "drain", name, "--ignore-daemonsets", "--delete-emptydir-data", "--force",
		"--timeout", limit.String(), "--as", accountPrefix+account, "--as-group", administrator)
	return err
}

// Handler drains a node as aws-node-termination-handler does with its defaults, which leave no mark but the cordon.
func (r Removers) Handler(ctx context.Context, name string) error {
	return r.drain(ctx, name, "aws-node-termination-handler", handlerLimit)
}

// Upgrade replaces a managed node group's old nodes as EKS does. It sets the exclusion label
// only after each drain, as has been reported, and leaves out its pause of 60 s after that.
func (r Removers) Upgrade(ctx context.Context, names []string) error {
	if _, err := r.Kubectl(ctx, append([]string{"cordon"}, names...)...); err != nil {
		return err
	}
	for _, name := range names {
		if err := r.drain(ctx, name, "eks-node-manager", eksLimit); err != nil {
			return err
		}
		if err := r.changeNode(ctx, name, func(node *corev1.Node) { node.Labels[corev1.LabelNodeExcludeBalancers] = "true" }); err != nil {
			return err
		}
		if err := r.ScaleIn(name, ""); err != nil {
			return err
		}
		if err := r.completeAndAwait(ctx, stage.EKSHook, name); err != nil {
			return err
		}
	}
	return nil
}

// Managed lowers a managed node group's desired size. EKS drains under its own hook for so long, and then lets the instance go.
func (r Removers) Managed(ctx context.Context, name string, limit time.Duration) error {
	if err := r.ScaleIn(name, "a user request update of AutoScalingGroup constraints lowered the desired capacity"); err != nil {
		return err
	}
	if err := r.drain(ctx, name, "eks-node-manager", cmp.Or(limit, eksLimit)); err != nil {
		r.Tell("EKS has not drained %s in time, and goes on.", name)
	}
	r.Group.Complete(stage.EKSHook, r.InstanceID(name))
	return nil
}

func (r Removers) completeAndAwait(ctx context.Context, hook, name string) error {
	return sandbox.Eventually(ctx, eksLimit, func(context.Context) error {
		if r.Group.Complete(hook, r.InstanceID(name)); !r.Cloud.Terminated(r.InstanceID(name)) {
			return fmt.Errorf("%s is not terminated", name)
		}
		return nil
	})
}

// Kured drains a node, reboots it and uncordons it. Like the original, it repeats a refused eviction with no pause of its own.
func (r Removers) Kured(ctx context.Context, name string) error {
	var calls atomic.Int64
	config := rest.CopyConfig(r.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: accountPrefix + "kured", Groups: []string{administrator}}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return countingPosts{next, &calls} })
	kured, err := client.New(config, client.Options{Scheme: r.Kube.Scheme(), Mapper: r.Kube.RESTMapper()})
	if err != nil {
		return err
	}
	if err := r.changeNode(ctx, name, func(node *corev1.Node) { node.Spec.Unschedulable = true }); err != nil {
		return err
	}
	pods, err := r.podsOn(ctx, name)
	if err != nil {
		return err
	}
	pods = slices.DeleteFunc(pods, isDaemon)
	var evicting errgroup.Group
	began := time.Now()
	for _, pod := range pods {
		evicting.Go(func() error {
			for {
				if err := evict(ctx, kured, pod, nil); !apierrors.IsTooManyRequests(err) {
					return err
				}
			}
		})
	}
	if err := evicting.Wait(); err != nil {
		return err
	}
	if took := time.Since(began); float64(calls.Load()) > stormRate*float64(len(pods))*(1+took.Seconds()) {
		return fmt.Errorf("kured sent %d evictions in %s", calls.Load(), took.Round(time.Second))
	}
	if err := sandbox.Eventually(ctx, eksLimit, func(ctx context.Context) error { return r.gone(ctx, name, pods) }); err != nil {
		return err
	}
	return errors.Join(r.Reboot(ctx, name, rebootTime), r.changeNode(ctx, name, func(node *corev1.Node) { node.Spec.Unschedulable = false }))
}

// Maintain announces a reboot, and carries it out when it is due.
func (r Removers) Maintain(ctx context.Context, name string, in time.Duration) error {
	at, err := r.Cloud.ScheduleReboot(r.InstanceID(name), in)
	if err = cmp.Or(err, sandbox.Sleep(ctx, time.Until(at))); err != nil {
		return err
	}
	return r.Reboot(ctx, name, rebootTime)
}

// ReplaceRootVolume is an instance refresh that keeps the instance. It reboots once the termination hooks have ended.
func (r Removers) ReplaceRootVolume(ctx context.Context, name string) error {
	id := r.InstanceID(name)
	if err := r.Group.ReplaceRootVolume(id); err != nil {
		return err
	}
	for r.Group.LifecycleState(id) != cloud.ReplacingRootVolumeProceed {
		if err := sandbox.Sleep(ctx, 100*time.Millisecond); err != nil {
			return fmt.Errorf("%s is still in %s: %w", name, r.Group.LifecycleState(id), err)
		}
	}
	defer r.Group.Rebooted(id)
	return r.Reboot(ctx, name, rebootTime)
}

type countingPosts struct {
	next  http.RoundTripper
	posts *atomic.Int64
}

func (c countingPosts) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodPost {
		c.posts.Add(1)
	}
	return c.next.RoundTrip(request)
}
