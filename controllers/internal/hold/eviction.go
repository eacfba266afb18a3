package hold

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/observe"
	"github.com/offramp-dev/offramp/controllers/internal/placeholder"
	"github.com/offramp-dev/offramp/controllers/internal/plan"
	"github.com/offramp-dev/offramp/controllers/internal/remover"
	"github.com/offramp-dev/offramp/controllers/internal/workload"
	"github.com/offramp-dev/offramp/internal/fleet"
	"github.com/offramp-dev/offramp/internal/request"
	"github.com/offramp-dev/offramp/internal/selfcheck"
)

// eviction sees every eviction in the cluster, so most leave at the first cache miss.
func (h *Holds) eviction(ctx context.Context, req admission.Request) (plan.Answer, error) {
	// policy/v1beta1 has the same shape.
	var eviction policyv1.Eviction
	if err := json.Unmarshal(req.Object.Raw, &eviction); err != nil {
		return pass, fmt.Errorf("read the Eviction: %w", err)
	}
	attempt := h.attempt(ctx, req, eviction.DeleteOptions)
	if attempt.DryRun && req.Name == selfcheck.PodName && req.Namespace == h.Settings.Namespace {
		return plan.Answer{Message: selfcheck.Answer}, nil
	}
	_, attempt.Own = eviction.Annotations[v1alpha1.OwnEvictionAnnotation]
	if job := h.worker(ctx, req); job != nil && observe.IsLongJob(job, h.Settings) && job.DeletionTimestamp == nil && !namesAnother(eviction.DeleteOptions, job) {
		// A pause spares the long jobs.
		if attempt.Paused = false; !attempt.Exempt() {
			return h.holdJob(ctx, job)
		}
	}
	if attempt.Exempt() {
		return pass, nil
	}

	key, pod := client.ObjectKey{Namespace: req.Namespace, Name: req.Name}, &corev1.Pod{}
	var err error
	switch {
	case h.Placeholders.MayBe(key):
		// It is often only milliseconds old.
		err = h.Uncached.Get(ctx, key, pod)
	case h.Settings.Covers(key.Namespace):
		err = h.Pods.Get(ctx, key, pod)
	default:
		return h.standIn(ctx, key, req.UserInfo.Username)
	}
	if apierrors.IsNotFound(err) {
		return h.standIn(ctx, key, req.UserInfo.Username)
	}
	if err != nil || namesAnother(eviction.DeleteOptions, pod) {
		return pass, err
	}
	world, err := h.World(ctx)
	if err != nil {
		return pass, err
	}
	if !placeholder.Is(pod) && !world.Holds(world.Pods[pod.UID]) || world.NodeReleasedByHand(pod.Spec.NodeName) {
		return pass, nil
	}
	node, err := h.nodeOf(ctx, pod)
	if err != nil {
		return pass, err
	}
	cause := remover.Eviction(node, req.UserInfo.Username, h.Settings, time.Now())
	if placeholder.Is(pod) {
		return h.holdDrain(ctx, node, cause)
	}

	owner, err := workload.Of(ctx, h.Observer, pod)
	attempt.Disrupted, attempt.OwnerEnding = observe.HasCondition(pod, corev1.DisruptionTarget), owner.Ending
	if err != nil || attempt.Exempt() {
		return pass, err
	}
	// The node's cause comes first, so that the pod never passes without waiting for it.
	if _, err := h.holdDrain(ctx, node, cause); err != nil {
		return pass, err
	}
	return h.hold(ctx, request.Pod(pod), cause)
}

// standIn holds any running pod in the place of a placeholder that a policy has refused. Only then is the API server asked.
func (h *Holds) standIn(ctx context.Context, key client.ObjectKey, evictor string) (plan.Answer, error) {
	unfinished, err := h.Unfinished(ctx)
	lacking := slices.DeleteFunc(unfinished, func(d v1alpha1.Departure) bool {
		return !placeholder.WasRefused(&d) || !d.Open() || d.Status.Release != nil
	})
	if err != nil || len(lacking) == 0 {
		return pass, err
	}
	// Outside the ingress namespaces, we may list pods but not get them.
	var named corev1.PodList
	if err := h.Uncached.List(ctx, &named, client.InNamespace(key.Namespace), client.MatchingFields{"metadata.name": key.Name}); err != nil || len(named.Items) == 0 {
		return pass, err
	}
	pod := &named.Items[0]
	if pod.DeletionTimestamp != nil || observe.Stopped(pod) || !slices.ContainsFunc(lacking, func(d v1alpha1.Departure) bool { return d.Spec.Subject.Name == pod.Spec.NodeName }) {
		return pass, nil
	}
	node, err := h.nodeOf(ctx, pod)
	if err != nil {
		return pass, err
	}
	return h.holdDrain(ctx, node, remover.Eviction(node, evictor, h.Settings, time.Now()))
}

// nodeOf returns an empty Node for one that is gone.
func (h *Holds) nodeOf(ctx context.Context, pod *corev1.Pod) (*corev1.Node, error) {
	key, node := client.ObjectKey{Name: pod.Spec.NodeName}, &corev1.Node{}
	if err := h.Cached.Get(ctx, key, node); err == nil && node.Spec.Unschedulable {
		return node, nil
	}
	// A drain's first eviction can outrun its cordon in the cache.
	node = &corev1.Node{}
	return node, client.IgnoreNotFound(h.Uncached.Get(ctx, key, node))
}

// holdDrain turns a node's cordon into a real removal. A remover that does not cordon has a cause of its own.
func (h *Holds) holdDrain(ctx context.Context, node *corev1.Node, cause v1alpha1.Cause) (plan.Answer, error) {
	instanceID := fleet.InstanceID(node.Spec.ProviderID)
	causes := slices.DeleteFunc(remover.Read(node, h.Settings, time.Now()).Causes, func(c v1alpha1.Cause) bool {
		return c.Floor != v1alpha1.FloorOne || c.Evictor == v1alpha1.EvictorOfframp
	})
	if node.Spec.Unschedulable {
		causes = []v1alpha1.Cause{cause}
	}
	if instanceID == "" || len(causes) == 0 || !h.Settings.EnforcesNodes() {
		return pass, nil
	}
	return h.hold(ctx, request.Node(node.Name, node.UID, instanceID), causes[0])
}

// hold records the cause, unless it is known, and answers from the departure.
func (h *Holds) hold(ctx context.Context, subject request.Subject, cause v1alpha1.Cause) (plan.Answer, error) {
	d, err := h.Desk.Add(ctx, subject, cause)
	if err != nil {
		return pass, err
	}
	return plan.Gate(d, *d.Cause(cause.Type), time.Now()), nil
}

// attempt reads the dry run from both places: kubectl drain sets it only in the options.
func (h *Holds) attempt(ctx context.Context, req admission.Request, options *metav1.DeleteOptions) plan.Attempt {
	pausedUntil, err := h.PausedUntil(ctx)
	attempt := plan.Attempt{DryRun: dryRun(req), NoLeader: h.Leaderless(ctx, staleLeases), Paused: err != nil || time.Now().Before(pausedUntil)}
	if options != nil {
		attempt.DryRun = attempt.DryRun || len(options.DryRun) > 0
		attempt.Forced = options.GracePeriodSeconds != nil && *options.GracePeriodSeconds == 0
	}
	return attempt
}

// namesAnother reports whether the request is for an earlier pod of that name, and is bound to fail.
func namesAnother(options *metav1.DeleteOptions, pod *corev1.Pod) bool {
	return options != nil && options.Preconditions != nil && options.Preconditions.UID != nil && *options.Preconditions.UID != pod.UID
}
