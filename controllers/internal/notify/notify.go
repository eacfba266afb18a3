// Package notify sends Kubernetes Events, and notifications to a webhook.
package notify

import (
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/words"
	"github.com/offramp-dev/offramp/internal/settings"
)

// maxNote is below the 1,024 bytes past which the API server refuses an Event.
const maxNote = 1000

// Events has one method for each kind of Event.
type Events struct{ Recorder events.EventRecorder }

// Moment tells of a new entry in a timeline, on the node or pod. A node's Departure gets it too.
// Pods are too many for that.
func (e Events) Moment(d *v1alpha1.Departure, moment v1alpha1.Moment) {
	eventType := severity(moment.Reason)
	if risk := d.Status.Risk; risk != nil && risk.Reason == moment.Reason && d.Status.Exposure == nil {
		eventType = corev1.EventTypeWarning
	}
	switch subject := d.Spec.Subject; {
	case subject.Kind == v1alpha1.SubjectNode:
		e.send(d, eventType, moment.Reason, "Depart", moment.Message)
	// A pod's owners may not be able to read Departures.
	case moment.Reason == v1alpha1.ReasonOpened:
		moment.Message += " " + words.ReleaseHint(subject.Namespace, subject.Name)
	}
	e.send(subjectOf(d), eventType, moment.Reason, "Depart", moment.Message)
}

// BalancerNotFound tells why a Service's load balancer is not known.
func (e Events) BalancerNotFound(service *corev1.Service, err error) {
	e.send(service, corev1.EventTypeWarning, v1alpha1.ReasonBalancerNotFound, "Discover",
		fmt.Sprintf("Cannot find the load balancer: %v.", err))
}

// BalancerUnusable tells of a balancer that no Service names, on offramp's own lease.
func (e Events) BalancerUnusable(namespace string, err error) {
	e.send(lease(namespace), corev1.EventTypeWarning, v1alpha1.ReasonBalancerNotFound, "Discover",
		fmt.Sprintf("A balancer is not protected: %v.", err))
}

// LaunchedUnfit tells that an instance went into service at the launch hook's limit. node may be nil.
func (e Events) LaunchedUnfit(namespace string, node *corev1.Node, instanceID, why string) {
	regarding := runtime.Object(lease(namespace))
	if node != nil {
		regarding = node
	}
	e.send(regarding, corev1.EventTypeWarning, v1alpha1.ReasonLaunchedUnfit, "Launch",
		fmt.Sprintf("Instance %s goes into service at serving.launchLimit, though it does not serve. %s", instanceID, why))
}

func lease(namespace string) *corev1.ObjectReference {
	return &corev1.ObjectReference{
		APIVersion: "coordination.k8s.io/v1", Kind: "Lease", Namespace: namespace, Name: v1alpha1.LeaseName,
	}
}

// NoStopHook tells that only the gate protects a pod, where a restart would help.
func (e Events) NoStopHook(pod *corev1.Pod) {
	e.send(pod, corev1.EventTypeWarning, v1alpha1.ReasonNoStopHook, "Check",
		"The pod started without offramp's stop hook. Its rollout and its eviction are held, but kubectl delete and "+
			"preemption are not. The workload's next pods get the hook.")
}

// InvalidMarks tells which of an object's labels and annotations are not taken as written.
func (e Events) InvalidMarks(object runtime.Object, faults []error) {
	e.send(object, corev1.EventTypeWarning, v1alpha1.ReasonInvalidAnnotation, "Check",
		strings.ReplaceAll(errors.Join(faults...).Error(), "\n", ". ")+".")
}

// PlaceholderRefused tells that a drain waits for the node's balancers only if it has another pod to evict.
func (e Events) PlaceholderRefused(d *v1alpha1.Departure, err error) {
	e.send(subjectOf(d), corev1.EventTypeWarning, v1alpha1.ReasonPlaceholderRefused, "Hold",
		fmt.Sprintf("The node's other evictions are held instead. "+
			"A drain that has none may return before the node has drained: %v.", err))
}

// InvalidCordonAnnotation tells that a node's annotation is ignored.
func (e Events) InvalidCordonAnnotation(node *corev1.Node) {
	e.send(node, corev1.EventTypeWarning, v1alpha1.ReasonInvalidAnnotation, "Depart",
		fmt.Sprintf("%s cannot be %.60q, so it is ignored; write %s or %s.",
			v1alpha1.CordonAnnotation, node.Annotations[v1alpha1.CordonAnnotation], settings.CordonImmediately,
			settings.CordonOnDrain))
}

// WebhookUnreachable tells that nothing is being held.
func (e Events) WebhookUnreachable(configuration string, err error) {
	e.send(webhooks(configuration), corev1.EventTypeWarning, v1alpha1.ReasonWebhookUnreachable, "Check",
		fmt.Sprintf("No drain or rollout is held: %v.", err))
}

// PassedUnchecked tells that a request for a pod or a node got past a webhook, though it may have had to be held.
func (e Events) PassedUnchecked(subject *corev1.ObjectReference, request string, why error) {
	e.send(subject, corev1.EventTypeWarning, v1alpha1.ReasonPassedUnchecked, "Admit",
		fmt.Sprintf("Its %s passed unchecked, so traffic may be dropped: %v.", request, why))
}

// CertificateRotated tells that the webhooks' earlier certificates are no longer trusted.
func (e Events) CertificateRotated(configuration string) {
	e.send(webhooks(configuration), corev1.EventTypeNormal, v1alpha1.ReasonCertificateRotated, "Rotate",
		"The webhooks have a new certificate authority, and the old one is no longer trusted.")
}

func webhooks(name string) *corev1.ObjectReference {
	return &corev1.ObjectReference{
		APIVersion: "admissionregistration.k8s.io/v1", Kind: "ValidatingWebhookConfiguration", Name: name,
	}
}

func (e Events) send(regarding runtime.Object, eventType string, reason v1alpha1.Reason, action, note string) {
	if len(note) > maxNote {
		note = fmt.Sprintf("%.*s", maxNote/4, note)
	}
	e.Recorder.Eventf(regarding, nil, eventType, string(reason), action, "%s", note)
}

func subjectOf(d *v1alpha1.Departure) *corev1.ObjectReference {
	subject := d.Spec.Subject
	return &corev1.ObjectReference{
		APIVersion: "v1", Kind: string(subject.Kind), Namespace: subject.Namespace, Name: subject.Name, UID: subject.UID,
	}
}

// severity keeps Warning for what someone should act on. An ordinary wait is Normal.
func severity(reason v1alpha1.Reason) string {
	switch reason {
	case v1alpha1.ReasonBalancerUnreadable, v1alpha1.ReasonBalancerNotFound, v1alpha1.ReasonFloorBroken,
		v1alpha1.ReasonHardDeadline, v1alpha1.ReasonWriteFailed, v1alpha1.ReasonPodsUnreadable, v1alpha1.ReasonLastTarget,
		v1alpha1.ReasonDeadlineReached, v1alpha1.ReasonSubjectGone, v1alpha1.ReasonRestoreRejected,
		v1alpha1.ReasonReleasedByHand, v1alpha1.ReasonPaused,
		v1alpha1.ReasonNoTraffic, v1alpha1.ReasonOutageAhead:
		return corev1.EventTypeWarning
	default:
		return corev1.EventTypeNormal
	}
}
