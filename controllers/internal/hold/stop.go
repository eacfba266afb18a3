package hold

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/offramp-dev/offramp/controllers/internal/stophook"
	"github.com/offramp-dev/offramp/internal/marks"
)

// inject patches the difference between two encodings of our own, so that
// fields which this release does not know are left alone.
func (h *Holds) inject(ctx context.Context, req admission.Request) admission.Response {
	var pod corev1.Pod
	decodeErr := json.Unmarshal(req.Object.Raw, &pod)
	before, beforeErr := json.Marshal(&pod)
	if h.Settings.Covers(req.Namespace) && marks.Ingress.Matches(labels.Set(pod.Labels)) {
		stophook.Inject(&pod, h.Settings)
	}
	after, afterErr := json.Marshal(&pod)
	if err := errors.Join(decodeErr, beforeErr, afterErr); err != nil {
		log.FromContext(ctx).Error(err, "Admitting a pod without the stop hook")
		return admission.Allowed("")
	}
	return admission.PatchResponseFromRaw(before, after)
}

// StopHandler answers the stop hooks, and says nothing but go or wait. With no
// leader it gives neither, and the hook falls back on its own fixed wait.
func (h *Holds) StopHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+stophook.Path+"{uid}", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), answerTimeout)
		defer cancel()
		mayStop, err := h.mayStop(ctx, types.UID(r.PathValue("uid")))
		switch {
		case err != nil, !mayStop && h.leaderless(ctx):
			w.WriteHeader(http.StatusServiceUnavailable)
		case mayStop:
			_, _ = io.WriteString(w, stophook.Go+"\n")
		default:
			_, _ = io.WriteString(w, stophook.Wait+"\n")
		}
	})
	return mux
}

func (h *Holds) mayStop(ctx context.Context, uid types.UID) (bool, error) {
	world, err := h.World(ctx)
	if pod, known := world.Pods[uid]; err != nil || !known || pod.Terminating {
		return world.MayStop(uid), err
	}
	// The kubelet may have heard of the deletion before this replica's cache.
	var pods corev1.PodList
	err = h.Cached.List(ctx, &pods, client.UnsafeDisableDeepCopy)
	for i := range pods.Items {
		if pods.Items[i].UID == uid {
			_, err = h.RefreshPod(ctx, &world, client.ObjectKeyFromObject(&pods.Items[i]), uid)
		}
	}
	return world.MayStop(uid), err
}
