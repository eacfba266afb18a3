package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/kube/placeholder"
	"github.com/offramp-dev/offramp/internal/kube/remover"
	"github.com/offramp-dev/offramp/internal/kube/request"
	"github.com/offramp-dev/offramp/internal/kube/selfcheck"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/internal/kube/workload"
)

// eviction sees every eviction in the cluster, so most leave at the first cache miss.
func (h *Holds) eviction(ctx context.Context, req admission.Request) (gate.Answer, error) {
	// policy/v1beta1 has the same shape.
	var eviction policyv1.Eviction
	if err := json.Unmarshal(req.Object.Raw, &eviction); err != nil {
		return pass, fmt.Errorf("read the Eviction: %w", err)
	}
	attempt, err := h.attempt(ctx, req, eviction.DeleteOptions)
	if attempt.DryRun && req.Name == selfcheck.PodName && req.Namespace == h.Settings.Namespace {
		return gate.Answer{Message: selfcheck.Answer}, nil
	}
	if err != nil {
		return pass, err
	}
	attempt.Own = h.isOwn(req, &eviction)
	if job := h.worker(ctx, req); job != nil && snapshot.IsLongJob(job, h.Settings) && job.DeletionTimestamp == nil &&
		!namesAnother(eviction.DeleteOptions, job) {
		// A pause spares the long jobs.
		if attempt.Paused = false; !attempt.Exempt() {
			return h.holdJob(ctx, job, req.UserInfo.Username)
		}
	}
	if attempt.Exempt() {
		return pass, nil
	}

	key, evictor := client.ObjectKey{Namespace: req.Namespace, Name: req.Name}, req.UserInfo.Username
	if instanceID := h.Placeholders.InstanceOf(key); instanceID != "" {
		return h.holdPlaceholder(ctx, key, instanceID, eviction.DeleteOptions, evictor)
	}
	pod := h.Pods.Get(key)
	if pod == nil {
		return h.evictUnknown(ctx, key, evictor)
	}
	if namesAnother(eviction.DeleteOptions, pod) {
		return pass, nil
	}
	if answer, err := h.spareSuccessor(ctx, pod, eviction.DeleteOptions); err != nil || !answer.Open {
		return answer, err
	}
	return h.evictTarget(ctx, pod, attempt, evictor, shortGrace(eviction.DeleteOptions, pod))
}

// evictUnknown allows for a held pod whose labels have just changed, and that is between two watches.
func (h *Holds) evictUnknown(ctx context.Context, key client.ObjectKey, evictor string) (gate.Answer, error) {
	d, err := h.DepartureOf(ctx, key)
	if err != nil || d == nil || d.Status.IsolatedAt == nil || d.Cause(v1alpha1.CauseEviction) == nil {
		return h.standIn(ctx, key, evictor)
	}
	return h.answerOf(d, v1alpha1.CauseEviction), nil
}

// isOwn goes by the caller. The annotation only tells offramp from a person who runs it with their own credentials.
func (h *Holds) isOwn(req admission.Request, eviction *policyv1.Eviction) bool {
	return req.UserInfo.Username == h.Account && metav1.HasAnnotation(eviction.ObjectMeta, v1alpha1.OwnEvictionAnnotation)
}

// shortGrace is zero unless a request shortens the pod's grace period.
func shortGrace(options *metav1.DeleteOptions, pod *corev1.Pod) int64 {
	if options == nil || options.GracePeriodSeconds == nil ||
		*options.GracePeriodSeconds >= int64(snapshot.OwnGracePeriod(pod)/time.Second) {
		return 0
	}
	// The API server takes a negative one for a second.
	return max(1, *options.GracePeriodSeconds)
}

func (h *Holds) evictTarget(
	ctx context.Context, pod *corev1.Pod, attempt gate.Attempt, evictor string, grace int64,
) (gate.Answer, error) {
	snap, err := h.Snapshot(ctx, snapshot.OfPod(pod))
	if reduced, known := snap.Pods[pod.UID]; err == nil && (!known || !gate.Guards(&snap, reduced)) {
		return h.standIn(ctx, client.ObjectKeyFromObject(pod), evictor)
	}
	attempt.Disrupted = snapshot.HasCondition(pod, corev1.DisruptionTarget)
	if err != nil || attempt.Exempt() || !gate.Holds(&snap, snap.Pods[pod.UID]) ||
		snap.NodeReleasedByHand(pod.Spec.NodeName) {
		return pass, err
	}
	// The hold is recorded all the same, so that the leader can replace a pod whose budget refuses the eviction.
	answer, err := h.holdPod(ctx, pod, evictor, grace)
	if err == nil && gate.AwaitsEviction(&snap, snap.Pods[pod.UID]) {
		return pass, nil
	}
	return answer, err
}

// holdPod records the node's cause first, so that the pod never passes without waiting for it.
func (h *Holds) holdPod(ctx context.Context, pod *corev1.Pod, evictor string, grace int64) (gate.Answer, error) {
	ending := func(ctx context.Context) (bool, error) {
		owner, err := workload.Of(ctx, h.Observer, pod)
		return owner.Ending, err
	}
	record := func(ctx context.Context) (gate.Answer, error) {
		if ending, err := ending(ctx); ending || err != nil {
			return pass, err
		}
		node, err := h.storedNode(ctx, pod)
		if err != nil {
			return pass, err
		}
		if _, err := h.recordDrain(ctx, node, evictor); err != nil {
			return pass, err
		}
		cause := remover.Eviction(node, evictor, h.Settings, h.Clock.Now())
		cause.GraceSeconds = grace
		return h.record(ctx, request.Pod(pod), cause)
	}

	node, held := h.cachedNode(ctx, pod.Spec.NodeName), h.known(ctx, pod.UID, v1alpha1.CauseEviction)
	h.postpone(ctx, node, evictor, pod.UID, node.UID)
	// A drain may begin after the pod's own hold.
	if cause, drained := h.drainCause(node, evictor); held != nil &&
		(grace == 0 || held.Cause(v1alpha1.CauseEviction).GraceSeconds > 0) &&
		(!drained || h.known(ctx, node.UID, cause.Type) != nil) {
		return h.goOn(ctx, held, v1alpha1.CauseEviction, string(pod.UID), ending)
	}
	return h.beginFor(ctx, pod.UID, v1alpha1.CauseEviction, patience, h.recording(node, evictor), record)
}

func (h *Holds) recording(node *corev1.Node, evictor string) gate.Answer {
	return gate.Recording(remover.Eviction(node, evictor, h.Settings, h.Clock.Now()), h.Clock.Now())
}

// holdPlaceholder reads the pod uncached, since it is often only milliseconds old.
func (h *Holds) holdPlaceholder(
	ctx context.Context, key client.ObjectKey, instanceID string, options *metav1.DeleteOptions, evictor string,
) (gate.Answer, error) {
	node, err := h.NodeOfInstance(ctx, instanceID)
	if node == nil {
		return pass, err
	}
	read := func(ctx context.Context) (*corev1.Pod, error) {
		pod := &corev1.Pod{}
		if err := h.Uncached.Get(ctx, key, pod); err != nil || !placeholder.Is(pod) || namesAnother(options, pod) {
			return nil, client.IgnoreNotFound(err)
		}
		return pod, nil
	}
	h.postpone(ctx, node, evictor, node.UID)
	if cause, drained := h.drainCause(node, evictor); drained {
		if held := h.known(ctx, node.UID, cause.Type); held != nil {
			return h.goOn(ctx, held, cause.Type, key.Name, func(ctx context.Context) (bool, error) {
				pod, err := read(ctx)
				return pod == nil, err
			})
		}
	}
	return h.beginDrain(ctx, key, evictor, h.recording(node, evictor), read)
}

// standIn holds any running pod in the place of a placeholder that a policy has refused.
// Only then is the API server asked.
func (h *Holds) standIn(ctx context.Context, key client.ObjectKey, evictor string) (gate.Answer, error) {
	unfinished, err := h.UnfinishedIn(ctx, key.Namespace)
	lacking := slices.DeleteFunc(unfinished, func(d v1alpha1.Departure) bool {
		return !placeholder.WasRefused(&d) || !d.Open() || d.Status.Release != nil
	})
	if err != nil || len(lacking) == 0 {
		return pass, err
	}
	return h.beginDrain(ctx, key, evictor, h.recording(&corev1.Node{}, evictor),
		func(ctx context.Context) (*corev1.Pod, error) {
			// Outside the ingress namespaces, we may list pods but not get them.
			var named corev1.PodList
			if err := h.Uncached.List(ctx, &named, client.InNamespace(key.Namespace),
				client.MatchingFields{"metadata.name": key.Name}); err != nil || len(named.Items) == 0 {
				return nil, err
			}
			pod := &named.Items[0]
			if pod.DeletionTimestamp != nil || snapshot.Stopped(pod) ||
				!slices.ContainsFunc(lacking, func(d v1alpha1.Departure) bool { return d.Spec.Subject.Name == pod.Spec.NodeName }) {
				return nil, nil
			}
			return pod, nil
		})
}

// beginDrain holds a pod for the sake of its node. read returns nil for one that may go.
func (h *Holds) beginDrain(
	ctx context.Context, key client.ObjectKey, evictor string, meanwhile gate.Answer,
	read func(context.Context) (*corev1.Pod, error),
) (gate.Answer, error) {
	return h.begin(ctx, "drain/"+key.String(), patience, meanwhile, func(ctx context.Context) (gate.Answer, error) {
		pod, err := read(ctx)
		if pod == nil {
			return pass, err
		}
		node, err := h.storedNode(ctx, pod)
		if err != nil {
			return pass, err
		}
		answer, err := h.recordDrain(ctx, node, evictor)
		if answer.Open {
			// The next request may not be answerable from memory, so it has to find this outcome.
			return pass, err
		}
		return answer, err
	})
}

// cachedNode returns an empty Node for one that the cache does not have.
func (h *Holds) cachedNode(ctx context.Context, name string) *corev1.Node {
	node := &corev1.Node{}
	if h.Cached.Get(ctx, client.ObjectKey{Name: name}, node) != nil {
		return &corev1.Node{}
	}
	return node
}

// storedNode returns an empty Node for one that is gone. Only an errand may call it.
func (h *Holds) storedNode(ctx context.Context, pod *corev1.Pod) (*corev1.Node, error) {
	if node := h.cachedNode(ctx, pod.Spec.NodeName); node.Spec.Unschedulable {
		return node, nil
	}
	// A drain's first eviction can outrun its cordon in the cache.
	node := &corev1.Node{}
	return node, client.IgnoreNotFound(h.Uncached.Get(ctx, client.ObjectKey{Name: pod.Spec.NodeName}, node))
}

// drainCause turns a node's cordon into a real removal. A remover that does not cordon has a cause of its own.
func (h *Holds) drainCause(node *corev1.Node, evictor string) (cause v1alpha1.Cause, drained bool) {
	causes := slices.DeleteFunc(remover.Read(node, h.Settings, h.Clock.Now()).Causes, func(c v1alpha1.Cause) bool {
		return c.Floor != v1alpha1.FloorOne || c.Evictor == v1alpha1.EvictorOfframp
	})
	if node.Spec.Unschedulable {
		causes = []v1alpha1.Cause{remover.Eviction(node, evictor, h.Settings, h.Clock.Now())}
	}
	if notice.InstanceID(node.Spec.ProviderID) == "" || len(causes) == 0 || !h.Settings.EnforcesNodes() {
		return cause, false
	}
	return causes[0], true
}

func (h *Holds) recordDrain(ctx context.Context, node *corev1.Node, evictor string) (gate.Answer, error) {
	cause, drained := h.drainCause(node, evictor)
	if !drained {
		return pass, nil
	}
	return h.record(ctx, request.Node(node.Name, node.UID, notice.InstanceID(node.Spec.ProviderID)), cause)
}

// namesAnother reports whether the request is for an earlier pod of that name, and is bound to fail.
func namesAnother(options *metav1.DeleteOptions, pod *corev1.Pod) bool {
	uid := namedUID(options)
	return uid != "" && uid != pod.UID
}

// namedUID is empty for a request that goes by the pod's name alone.
func namedUID(options *metav1.DeleteOptions) types.UID {
	if options == nil || options.Preconditions == nil {
		return ""
	}
	return ptr.Deref(options.Preconditions.UID, "")
}
