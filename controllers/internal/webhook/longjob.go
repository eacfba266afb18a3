package webhook

import (
	"context"
	"encoding/json"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/kube/remover"
	"github.com/offramp-dev/offramp/internal/kube/request"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
)

// worker returns a pod of the namespaces that are allowed long jobs, or nil.
func (h *Holds) worker(ctx context.Context, req admission.Request) *corev1.Pod {
	pod := &corev1.Pod{}
	if !h.Settings.LongJobs.Allows(req.Namespace) ||
		h.Workers.Get(ctx, client.ObjectKey{Namespace: req.Namespace, Name: req.Name}, pod) != nil {
		return nil
	}
	return pod
}

// holdJob keeps others from evicting a long job while our lifecycle hook holds its node.
func (h *Holds) holdJob(ctx context.Context, pod *corev1.Pod, evictor string) (gate.Answer, error) {
	node := h.cachedNode(ctx, pod.Spec.NodeName)
	if !h.mayHoldJobs(node) {
		return pass, nil
	}
	open, err := h.Departures.Open(ctx, node.UID)
	if err != nil {
		return pass, err
	}
	if len(open) > 0 {
		answer := h.jobGate(open...)
		if !answer.Open && h.leaderless(ctx) {
			return pass, errNoLeader
		}
		return answer, nil
	}
	return h.begin(ctx, "job/"+string(pod.UID), patience, h.recording(node, evictor),
		func(ctx context.Context) (gate.Answer, error) {
			node, err := h.storedNode(ctx, pod)
			if err != nil || !node.Spec.Unschedulable || !h.mayHoldJobs(node) {
				return pass, err
			}
			d, err := h.Departures.Add(ctx, request.Node(node.Name, node.UID, notice.InstanceID(node.Spec.ProviderID)),
				request.Cordon(h.Clock.Now()))
			if err != nil {
				return pass, err
			}
			return h.jobGate(*d), nil
		})
}

// mayHoldJobs is false under cluster-autoscaler, which asks for the termination only after its
// drain, and under a hard deadline.
func (h *Holds) mayHoldJobs(node *corev1.Node) bool {
	signs := remover.Read(node, h.Settings, h.Clock.Now())
	return h.Settings.AutoScaling.Enabled && notice.InstanceID(node.Spec.ProviderID) != "" && !signs.ScalingDown &&
		signs.HardDeadline.IsZero()
}

func (h *Holds) jobGate(open ...v1alpha1.Departure) gate.Answer {
	for i := range open {
		if answer := gate.ForJob(&open[i], h.Settings, h.Clock.Now()); !answer.Open {
			return answer
		}
	}
	return pass
}

// restoreGrace puts back the grace period of a pod that is to be let finish, where an eviction shortens it.
func (h *Holds) restoreGrace(ctx context.Context, req admission.Request) admission.Response {
	var eviction policyv1.Eviction
	pod := h.worker(ctx, req)
	if pod == nil || !snapshot.LetsFinish(pod, h.Settings) || json.Unmarshal(req.Object.Raw, &eviction) != nil ||
		eviction.DeleteOptions == nil || eviction.DeleteOptions.GracePeriodSeconds == nil ||
		h.isOwn(req, &eviction) {
		return admission.Allowed("")
	}
	// Nothing past the limit is changed, so the product cannot overflow.
	limit := h.Settings.LongJobs.Limit
	asked := time.Duration(max(0, min(*eviction.DeleteOptions.GracePeriodSeconds,
		int64(limit/time.Second)+1))) * time.Second
	restored := gate.RestoredGrace(asked, snapshot.OwnGracePeriod(pod), limit)
	if restored == asked {
		return admission.Allowed("")
	}
	return admission.Patched(
		"", jsonpatch.NewOperation("replace", "/deleteOptions/gracePeriodSeconds", int64(restored/time.Second)))
}
