package hold

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/observe"
	"github.com/offramp-dev/offramp/controllers/internal/plan"
	"github.com/offramp-dev/offramp/controllers/internal/workload"
	"github.com/offramp-dev/offramp/internal/request"
)

// retriers try a refused DELETE again. Kubelets, people and the other
// controllers do not, or must not wait, so only the stop hook covers them.
var retriers = []string{
	"system:serviceaccount:kube-system:replicaset-controller",
	"system:serviceaccount:kube-system:daemon-set-controller",
	"system:serviceaccount:kube-system:statefulset-controller",
	// Every controller has this name where they have no credentials of their own.
	"system:kube-controller-manager",
}

func (h *Holds) deletion(ctx context.Context, req admission.Request) (plan.Answer, error) {
	if !h.Settings.Webhooks.HoldDeletes || !h.Settings.Covers(req.Namespace) || !slices.Contains(retriers, req.UserInfo.Username) {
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
	reduced, err := h.Reduce(ctx, *pod)
	attempt := h.attempt(ctx, req, options)
	attempt.Disrupted = observe.HasCondition(pod, corev1.DisruptionTarget)
	if err != nil || attempt.Exempt() || !world.Holds(reduced[0]) {
		return pass, err
	}
	owner, err := workload.Of(ctx, h.Observer, pod)
	attempt.OwnerEnding = owner.Ending || owner.Recreates
	if err != nil || attempt.Exempt() || owner.Controller == "" {
		return pass, err
	}

	if answer, err := h.latch(ctx, world, pod, owner); err != nil || !answer.Open {
		return answer, err
	}
	cause := request.Removal(v1alpha1.CauseRollout, time.Now(), plan.RolloutHold(h.Settings.Holds.Rollout, owner.ProgressDeadline))
	cause.Controller = owner.Controller
	return h.hold(ctx, request.Pod(pod), cause)
}

func (h *Holds) latch(ctx context.Context, world plan.World, pod *corev1.Pod, owner workload.Workload) (plan.Answer, error) {
	// A controller retries within milliseconds, sooner than the cache shows its last victim.
	err := h.RefreshDepartures(ctx, &world)
	return world.Latch(pod.UID, owner.Controller, owner.MustGo), err
}
