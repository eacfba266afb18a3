package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/kube/request"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/internal/kube/workload"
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

func (h *Holds) deletion(ctx context.Context, req admission.Request) (gate.Answer, error) {
	if !h.Settings.Webhooks.HoldDeletes || !h.Settings.Covers(req.Namespace) ||
		!slices.Contains(retriers, req.UserInfo.Username) {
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
	attempt, err := h.attempt(ctx, req, options)
	attempt.Disrupted = snapshot.HasCondition(pod, corev1.DisruptionTarget)
	controller := metav1.GetControllerOfNoCopy(pod)
	if err != nil || attempt.Exempt() || controller == nil {
		return pass, err
	}
	snap, err := h.Snapshot(ctx, snapshot.OfPod(pod))
	if err != nil {
		return pass, err
	}
	reduced, err := h.Reduce(ctx, pod)
	if err != nil || !gate.Holds(&snap, reduced[0]) {
		return pass, err
	}
	if held := h.known(ctx, pod.UID, v1alpha1.CauseRollout); held != nil {
		return h.goOn(ctx, held, v1alpha1.CauseRollout, string(pod.UID), func(ctx context.Context) (bool, error) {
			owner, err := workload.Of(ctx, h.Observer, pod)
			return !rolls(owner), err
		})
	}
	// Most often another pod is latched, and no more must go.
	meanwhile := gate.Latch(&snap, pod.UID, controller.UID, 1)
	if meanwhile.Open {
		meanwhile = gate.Recording(request.Removal(v1alpha1.CauseRollout, snap.Now, h.Settings.Holds.Rollout), snap.Now)
	}
	// A controller asks again within milliseconds. Its first DELETE may be of no rollout at all, though, and a refusal
	// would show as a Warning.
	wait := patience
	if gate.Rolling(&snap, controller.UID) || workload.HasSuccessor(h.Observer, pod) {
		wait = 0
	}
	return h.beginFor(ctx, pod.UID, v1alpha1.CauseRollout, wait, meanwhile,
		func(ctx context.Context) (gate.Answer, error) { return h.recordRollout(ctx, pod) })
}

// rolls reports whether a replacement will come while the pod is held.
func rolls(owner workload.Workload) bool {
	return owner.Controller != "" && !owner.Ending && !owner.Recreates
}

func (h *Holds) recordRollout(ctx context.Context, pod *corev1.Pod) (gate.Answer, error) {
	owner, err := workload.Of(ctx, h.Observer, pod)
	if err != nil || !rolls(owner) {
		return pass, err
	}
	snap, err := h.Snapshot(ctx, snapshot.OfPod(pod))
	if err != nil {
		return pass, err
	}
	if answer := gate.Latch(&snap, pod.UID, owner.Controller, owner.MustGo); !answer.Open {
		return answer, nil
	}
	// A controller retries within milliseconds, sooner than the cache shows its last victim.
	if err := h.RefreshRollout(ctx, &snap, owner.Controller); err != nil {
		return pass, err
	}
	cause := request.Removal(v1alpha1.CauseRollout, h.Clock.Now(),
		gate.RolloutHold(h.Settings.Holds.Rollout, owner.ProgressDeadline))
	cause.Controller = owner.Controller
	if answer := h.memory.latch(snap, request.Pod(pod), cause, owner.MustGo); !answer.Open {
		return answer, nil
	}
	defer h.memory.settle(pod.UID)
	return h.record(ctx, request.Pod(pod), cause)
}
