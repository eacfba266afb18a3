package play

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

const harmPeriod = 250 * time.Millisecond

// watchForHarm looks for what users lose besides requests. Like a drop, it does not end the run.
func (p *Play) watchForHarm(ctx context.Context) error {
	always := p.Scenario.Always
	if always.Ready == nil && always.InServiceOnlyIfServing == "" {
		return nil
	}
	launched := false
	for sandbox.Sleep(ctx, harmPeriod) == nil {
		inService := p.Group.LifecycleState(p.InstanceID(always.InServiceOnlyIfServing)) == cloud.InService
		armed := p.podsStarted.Load()
		s, err := p.look(ctx)
		if err != nil {
			continue
		}
		if wanted := always.Ready; wanted != nil {
			ready := p.readyPods(s, wanted.Pods)
			if (p.noteStarted(s) || armed) && (p.fewestReady == nil || ready < *p.fewestReady) {
				p.fewestReady = &ready
			}
		}
		if inService && !launched {
			launched, p.launchHarm = true, p.serves(s, always.InServiceOnlyIfServing)
		}
	}
	return nil
}

// noteStarted reports whether enough of the counted pods are Ready. From then on, too few is harm.
func (p *Play) noteStarted(s snapshot) bool {
	wanted := p.Scenario.Always.Ready
	started := p.readyPods(s, wanted.Pods) >= wanted.Least
	if started {
		p.podsStarted.Store(true)
	}
	return started
}

// lookBeforeActing keeps pods that start, and are lost at once, from falling between two polls.
func (p *Play) lookBeforeActing(ctx context.Context) {
	if p.Scenario.Always.Ready == nil {
		return
	}
	if s, err := p.look(ctx); err == nil {
		p.noteStarted(s)
	}
}

// readyPods leaves out those of a terminated instance, which the cluster goes on calling Ready for a while.
func (p *Play) readyPods(s snapshot, prefix string) int {
	return count(s.pods, func(pod corev1.Pod) bool {
		return strings.HasPrefix(pod.Name, prefix) && stage.Serves(&pod) && !p.Cloud.Terminated(p.InstanceID(pod.Spec.NodeName))
	})
}

func (p *Play) serves(s snapshot, node string) error {
	for _, pod := range s.pods {
		if owner := metav1.GetControllerOf(&pod); pod.Spec.NodeName == node && owner != nil && owner.Kind == "DaemonSet" && !stage.Serves(&pod) {
			return fmt.Errorf("%s went into service before its pod %s was Ready", node, pod.Name)
		}
	}
	for _, route := range p.Routes() {
		if !slices.Contains(route.Healthy(), p.InstanceID(node)) {
			return fmt.Errorf("%s went into service before it was healthy in the balancer of %s", node, route.Service)
		}
	}
	return nil
}

// harm sums up, once watchForHarm has ended.
func (p *Play) harm() error {
	always, found := p.Scenario.Always, []error{p.launchHarm}
	if fewest := p.fewestReady; fewest != nil && *fewest < always.Ready.Least {
		found = append(found, fmt.Errorf("only %d pods of %s were Ready", *fewest, always.Ready.Pods))
	}
	for _, service := range always.Lossless {
		if counts := p.Traffic.ByService()[service]; counts.Dropped > 0 || counts.Sent == 0 {
			found = append(found, fmt.Errorf("%s dropped %d of %d requests", service, counts.Dropped, counts.Sent))
		}
	}
	if most := always.Resizes; most > 0 && p.Resizes() > most {
		found = append(found, fmt.Errorf("the desired size changed %d times", p.Resizes()))
	}
	for _, fate := range p.Fates() {
		if fate.Killed && slices.ContainsFunc(always.Finishing, func(prefix string) bool { return strings.HasPrefix(fate.Pod, prefix) }) {
			found = append(found, fmt.Errorf("pod %s was killed", fate.Pod))
		}
	}
	return errors.Join(found...)
}
