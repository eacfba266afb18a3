package notify

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Correction tells what has become of a balancer's, on its Service or else on offramp's own lease.
func (e Events) Correction(namespace string, b v1alpha1.BalancerSpec) {
	regarding := serviceOf(b.Service)
	if b.Service.Name == "" {
		regarding = lease(namespace)
	}
	switch b.Correction.State {
	case v1alpha1.CorrectionPending, v1alpha1.CorrectionDeclared:
	case v1alpha1.CorrectionMade:
		e.send(regarding, corev1.EventTypeNormal, v1alpha1.ReasonBalancerCorrected, "Correct",
			fmt.Sprintf("%s %s: %s", b.Kind, b.ID, b.Correction.Message))
	default:
		e.send(regarding, corev1.EventTypeWarning, v1alpha1.ReasonBalancerNotCorrected, "Correct"+string(b.Correction.State),
			fmt.Sprintf("%s %s cuts open connections. %s", b.Kind, b.ID, b.Correction.Message))
	}
}

// Undone tells that a balancer has nothing of offramp's any more.
func (e Events) Undone(service v1alpha1.ServiceRef, b v1alpha1.BalancerRef) {
	e.send(serviceOf(service), corev1.EventTypeNormal, v1alpha1.ReasonCorrectionUndone, "Undo",
		fmt.Sprintf("offramp has taken back its correction of %s %s, but for what others have set since.", b.Kind, b.ID))
}

// NotUndone tells that a correction stays, though it is not wanted.
func (e Events) NotUndone(service v1alpha1.ServiceRef, b v1alpha1.BalancerRef, err error) {
	e.send(serviceOf(service), corev1.EventTypeWarning, v1alpha1.ReasonCorrectionNotUndone, "Undo",
		fmt.Sprintf("offramp may not take back its correction of %s %s: %v.", b.Kind, b.ID, err))
}

func serviceOf(s v1alpha1.ServiceRef) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Service", Namespace: s.Namespace, Name: s.Name, UID: s.UID}
}
