package play

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

const evictionRetry = time.Second

// rollout restarts one workload or all, and waits as a deploy script would.
func (p *Play) rollout(ctx context.Context, name string) error {
	workloads := string(p.Scenario.Ingress.Workload)
	if name != scenario.Every {
		workloads += "/" + name
	}
	began := time.Now()
	for _, verb := range []string{"restart", "status"} {
		if _, err := p.Kubectl(ctx, "--namespace", stage.IngressNamespace, "rollout", verb, workloads); errors.Is(err, errInterrupted) {
			return nil
		} else if err != nil {
			return err
		}
	}
	p.rolloutsMu.Lock()
	defer p.rolloutsMu.Unlock()
	p.rollouts = append(p.rollouts, time.Since(began).Round(100*time.Millisecond).Seconds())
	return nil
}

// evict takes a node's ingress pods with no cordon. With rounds, it is the descheduler that does.
func (p *Play) evict(ctx context.Context, node string, round time.Duration) error {
	s, err := p.look(ctx)
	if err != nil {
		return err
	}
	pods := slices.DeleteFunc(s.ingressPods(), func(pod corev1.Pod) bool { return pod.Spec.NodeName != node })
	if len(pods) == 0 {
		return fmt.Errorf("%s has no ingress pod", node)
	}
	if round > 0 {
		return p.neighbours.Deschedule(ctx, pods, round)
	}
	var evicting errgroup.Group
	for _, pod := range pods {
		evicting.Go(func() error {
			for {
				err := p.Kube.SubResource("eviction").Create(ctx, &pod, &policyv1.Eviction{})
				if !apierrors.IsTooManyRequests(err) {
					return client.IgnoreNotFound(err)
				}
				if err := sandbox.Sleep(ctx, evictionRetry); err != nil {
					return err
				}
			}
		})
	}
	return evicting.Wait()
}

// churn has a node join or leave at every period, and each makes the cloud controller sync all
// its balancers. The node is no instance and takes no pod, so nothing else comes of it.
func (p *Play) churn(ctx context.Context, period time.Duration) error {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "churn"},
		Spec: corev1.NodeSpec{
			ProviderID: "eks-hybrid:///us-east-1/lab/mi-0c0c0c0c0c0c0c0c0",
			Taints:     []corev1.Taint{{Key: "lab/churn", Effect: corev1.TaintEffectNoSchedule}},
		},
	}
	for joins := true; sandbox.Sleep(ctx, period) == nil; joins = !joins {
		var err error
		if joins {
			err = p.Kube.Create(ctx, node.DeepCopy())
		} else {
			err = p.Kube.Delete(ctx, node)
		}
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("churn: %w", err)
		}
	}
	return nil
}
