package webhook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/internal/kube/stophook"
	"github.com/offramp-dev/offramp/internal/kube/workload"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/internal/status/metrics"
)

// inject patches the difference between two encodings of our own, so that
// fields which this release does not know are left alone.
func (h *Holds) inject(ctx context.Context, req admission.Request) admission.Response {
	var pod corev1.Pod
	decodeErr := json.Unmarshal(req.Object.Raw, &pod)
	before, beforeErr := json.Marshal(&pod)
	if proxy, _ := h.Settings.Proxy(pod.Labels, pod.Annotations); h.Settings.Covers(req.Namespace) {
		if waits, protected := h.hookWaits(ctx, pod, proxy, req.Namespace); protected {
			stophook.Inject(&pod, proxy, h.Settings.StopHook, waits)
		}
	}
	after, afterErr := json.Marshal(&pod)
	if err := errors.Join(decodeErr, beforeErr, afterErr); err != nil {
		// A controller's pod has no name yet.
		req.Name = cmp.Or(req.Name, strings.TrimSuffix(pod.GenerateName, "-"))
		h.unchecked(ctx, metrics.Creation, req, err)
		return admission.Allowed("")
	}
	return admission.PatchResponseFromRaw(before, after)
}

// hookWaits falls back on the settings alone: a pod must get its hook even while the caches fill.
func (h *Holds) hookWaits(
	ctx context.Context, pod corev1.Pod, proxy settings.Proxy, namespace string,
) (waits gate.HookWaits, protected bool) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	pod.Namespace = namespace
	reduced, err := h.Reduce(ctx, &pod)
	if err == nil && reduced[0].OptedOut {
		return waits, false
	}
	snap, snapErr := h.Snapshot(ctx, snapshot.OfPod(&pod))
	if snapErr != nil || err != nil {
		return gate.HookWaitsOf(&model.Snapshot{Settings: h.Settings}, model.Pod{}),
			proxy.Protected && h.Settings.Mode != settings.ModeObserve
	}
	return gate.HookWaitsOf(&snap, reduced[0]), !stophook.Sleeps(&pod, proxy) || !h.stopsBeforeItStarts(ctx, &pod)
}

// stopsBeforeItStarts reports whether nothing serves a workload while its pods are replaced. A sleep cannot be cut
// short, so it would only make that outage longer.
func (h *Holds) stopsBeforeItStarts(ctx context.Context, pod *corev1.Pod) bool {
	controller := metav1.GetControllerOfNoCopy(pod)
	if controller == nil || h.memory.overlaps(controller.UID) {
		return false
	}
	owner, err := workload.Of(ctx, h.Observer, pod)
	if err != nil || owner.Recreates || owner.Single {
		return err == nil
	}
	h.memory.noteOverlap(controller.UID)
	return false
}

// StopHandler answers the stop hooks, and says nothing but go or wait. At a
// fault it gives neither, and the hook falls back on its own fixed wait.
func (h *Holds) StopHandler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET "+stophook.Path+"{uid}", h.answering(h.releases))
	mux.Handle("GET "+stophook.Path+"{uid}"+stophook.AtOnce, h.answering(releasesAtOnce))
	return mux
}

// question is what a stop hook wants to know.
type question func(context.Context, model.Snapshot, types.UID) bool

func (h *Holds) answering(asked question) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), answerTimeout)
		defer cancel()
		switch mayStop, err := h.mayStop(ctx, r.URL.Path, types.UID(r.PathValue("uid")), asked); {
		case err != nil:
			w.WriteHeader(http.StatusServiceUnavailable)
		case mayStop:
			_, _ = io.WriteString(w, stophook.Go+"\n")
		default:
			_, _ = io.WriteString(w, stophook.Wait+"\n")
		}
	}
}

func (h *Holds) mayStop(ctx context.Context, path string, uid types.UID, asked question) (bool, error) {
	snap, err := h.Snapshot(ctx, snapshot.OfPodWithUID(uid))
	if err != nil {
		return false, err
	}
	pod, known := snap.Pods[uid]
	if !known || pod.Terminating {
		return asked(ctx, snap, uid), nil
	}
	// The kubelet may have heard of the deletion before this replica's cache.
	answer, err := h.errands.await(ctx, path, patience, func(ctx context.Context) (gate.Answer, error) {
		_, err := h.RefreshPod(ctx, &snap, client.ObjectKey{Namespace: pod.Namespace, Name: pod.Name}, uid)
		return gate.Answer{Open: err == nil && asked(ctx, snap, uid)}, err
	})
	if errors.Is(err, errPending) {
		return false, nil
	}
	return answer.Open, err
}

func (h *Holds) releases(ctx context.Context, snap model.Snapshot, uid types.UID) bool {
	return gate.MayStop(&snap, uid) || h.leaderless(ctx) && gate.MayStopWithoutLeader(&snap, uid)
}

func releasesAtOnce(_ context.Context, snap model.Snapshot, uid types.UID) bool {
	return gate.MayStopAtOnce(&snap, uid)
}
