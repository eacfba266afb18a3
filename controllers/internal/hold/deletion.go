package hold

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/observe"
	"github.com/offramp-dev/offramp/controllers/internal/plan"
	"github.com/offramp-dev/offramp/internal/request"
)

// replicaSetController retries a refused DELETE. Kubelets, people and the other
// controllers do not, or must not wait, so only the stop hook covers them.
const replicaSetController = "system:serviceaccount:kube-system:replicaset-controller"

// controllerManager is every controller's name where they have no credentials of their own.
const controllerManager = "system:kube-controller-manager"

func (h *Holds) deletion(ctx context.Context, req admission.Request) (plan.Answer, error) {
	user := req.UserInfo.Username
	if !h.Settings.Webhooks.HoldDeletes || !h.Settings.Covers(req.Namespace) || user != replicaSetController && user != controllerManager {
		return pass, nil
	}
	pod, options := &corev1.Pod{}, &metav1.DeleteOptions{}
	err := json.Unmarshal(req.OldObject.Raw, pod)
	if len(req.Options.Raw) > 0 {
		err = errors.Join(err, json.Unmarshal(req.Options.Raw, options))
	}
	if err != nil {
		return pass, fmt.Errorf("read the deletion: %w", err)
	}
	world, err := h.World(ctx)
	if err != nil {
		return pass, err
	}
	services, err := h.Services(ctx)
	attempt := h.attempt(ctx, req, options)
	attempt.Disrupted = observe.HasCondition(pod, corev1.DisruptionTarget)
	if err != nil || attempt.Exempt() || !world.Holds(observe.Pod(pod, services)) {
		return pass, err
	}
	owner, err := h.workloadOf(ctx, pod)
	attempt.OwnerEnding = owner.ending || owner.recreates
	if err != nil || attempt.Exempt() || owner.replicaSet == "" {
		return pass, err
	}

	if answer, err := h.latch(ctx, world, pod, owner); err != nil || !answer.Open {
		return answer, err
	}
	cause := request.Removal(v1alpha1.CauseRollout, time.Now(), plan.RolloutHold(h.Settings.Holds.Rollout, owner.progressDeadline))
	cause.Controller = owner.replicaSet
	return h.hold(ctx, request.Pod(pod), cause)
}

func (h *Holds) latch(ctx context.Context, world plan.World, pod *corev1.Pod, owner workload) (plan.Answer, error) {
	// A ReplicaSet retries within milliseconds, sooner than the cache shows its last victim.
	if err := h.RefreshDepartures(ctx, &world); err != nil {
		return pass, err
	}
	running, err := h.runningPods(ctx, pod.Namespace, owner.replicaSet)
	return world.Latch(pod.UID, owner.replicaSet, running-owner.replicas), err
}
