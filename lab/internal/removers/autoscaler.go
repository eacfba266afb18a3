package removers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

// cluster-autoscaler's marks, and its defaults.
const (
	candidateTaint = "DeletionCandidateOfClusterAutoscaler"
	scaleDownTaint = "ToBeDeletedByClusterAutoscaler"
	delayPrefix    = "delay-deletion.cluster-autoscaler.kubernetes.io/"
	safeToEvict    = "cluster-autoscaler.kubernetes.io/safe-to-evict"

	delayAfterTaint        = 5 * time.Second
	maxPodEvictionTime     = 2 * time.Minute
	evictionRetryTime      = 10 * time.Second
	maxGracefulTermination = 10 * time.Minute
	podEvictionHeadroom    = 30 * time.Second
	deletionDelayTimeout   = 2 * time.Minute
	deletionDelayPoll      = 5 * time.Second
)

// ErrAborted is a scale-down that was given up, with the node put back as it was.
var ErrAborted = errors.New("cluster-autoscaler gave the scale-down up")

// Autoscaler scales one node down, as cluster-autoscaler does. The node is first a candidate
// for so long, if at all. maxGrace, unless zero, is --max-graceful-termination-sec.
func (r Removers) Autoscaler(ctx context.Context, name string, unneeded, maxGrace time.Duration) error {
	stamp := strconv.FormatInt(time.Now().Unix(), 10)
	if unneeded > 0 {
		err := r.changeNode(ctx, name, func(node *corev1.Node) {
			addTaint(node, corev1.Taint{Key: candidateTaint, Value: stamp, Effect: corev1.TaintEffectPreferNoSchedule})
		})
		if err = cmp.Or(err, sandbox.Sleep(ctx, unneeded)); err != nil {
			return err
		}
	}
	before, err := r.node(ctx, name)
	if err != nil {
		return err
	}
	pods, err := r.podsOn(ctx, name)
	if err != nil {
		return err
	}
	empty := len(slices.DeleteFunc(pods, isDaemon)) == 0
	err = r.changeNode(ctx, name, func(node *corev1.Node) {
		addTaint(node, corev1.Taint{Key: scaleDownTaint, Value: stamp, Effect: corev1.TaintEffectNoSchedule})
		node.Spec.Unschedulable = true
	})
	if err = cmp.Or(err, sandbox.Sleep(ctx, delayAfterTaint)); err != nil {
		return err
	}
	if err := r.drainForAutoscaler(ctx, name, empty, cmp.Or(maxGrace, maxGracefulTermination)); err != nil {
		r.Tell("cluster-autoscaler gives %s up: %v.", name, err)
		return errors.Join(fmt.Errorf("%w: %w", ErrAborted, err), r.changeNode(ctx, name, func(node *corev1.Node) {
			removeTaint(node, scaleDownTaint)
			removeTaint(node, candidateTaint)
			node.Spec.Unschedulable = false
		}))
	}
	// It begins with the Node as it was before the taint.
	for node, end := before, time.Now().Add(deletionDelayTimeout); delaysDeletion(node) && time.Now().Before(end); {
		if err := sandbox.Sleep(ctx, deletionDelayPoll); err != nil {
			return err
		}
		if node, err = r.node(ctx, name); err != nil {
			return err
		}
	}
	r.Tell("cluster-autoscaler terminates %s.", name)
	return r.ScaleIn(name, "instance "+r.InstanceID(name)+" was taken out of service in response to a user request")
}

func delaysDeletion(node *corev1.Node) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(node.Annotations)), func(key string) bool { return strings.HasPrefix(key, delayPrefix) })
}

// drainForAutoscaler lists the pods again, and fails on one that it would not have moved.
func (r Removers) drainForAutoscaler(ctx context.Context, name string, empty bool, maxGrace time.Duration) error {
	all, err := r.podsOn(ctx, name)
	if err != nil {
		return err
	}
	pods := slices.DeleteFunc(slices.Clone(all), isDaemon)
	for _, pod := range pods {
		replicated := slices.Contains([]string{"ReplicaSet", "ReplicationController", "StatefulSet", "Job"}, ownerKind(&pod))
		if mark := pod.Annotations[safeToEvict]; empty || mark == "false" || !replicated && mark != "true" {
			return fmt.Errorf("pod %s is in the way", pod.Name)
		}
	}
	if empty {
		return nil
	}
	var evicting errgroup.Group
	for _, pod := range all {
		evicting.Go(func() error {
			grace := new(min(*pod.Spec.TerminationGracePeriodSeconds, int64(maxGrace/time.Second)))
			for end := time.Now().Add(maxPodEvictionTime); ; {
				err := evict(ctx, r.Kube, pod, grace)
				over := !time.Now().Add(evictionRetryTime).Before(end)
				switch {
				case err == nil, over && isDaemon(pod):
					return nil
				case over:
					return fmt.Errorf("pod %s was not evicted in time: %w", pod.Name, err)
				}
				if err := sandbox.Sleep(ctx, evictionRetryTime); err != nil {
					return err
				}
			}
		})
	}
	if err := evicting.Wait(); err != nil {
		return err
	}
	return sandbox.Eventually(ctx, maxGrace+podEvictionHeadroom, func(ctx context.Context) error { return r.gone(ctx, name, pods) })
}
