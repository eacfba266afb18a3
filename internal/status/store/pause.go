package store

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/status/view"
)

const (
	pauseKey  = "for"
	byKey     = "by"
	reasonKey = "reason"
	// DefaultPause is also that of a ConfigMap with no valid length: whoever made it meant to pause.
	DefaultPause = time.Hour
	// LongestPause keeps one from being forgotten.
	LongestPause = 24 * time.Hour
)

// Pause is the ConfigMap that pauses offramp, from its creation. The chart never renders it, so no sync reverts it.
func Pause(namespace string, length time.Duration) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: v1alpha1.PauseName},
		Data: map[string]string{pauseKey: length.String()}}
}

// ExplainedPause is a Pause that says who made it, and why. Either may be empty.
func ExplainedPause(namespace string, length time.Duration, by, reason string) *corev1.ConfigMap {
	pause := Pause(namespace, length)
	pause.Data[byKey], pause.Data[reasonKey] = by, reason
	return pause
}

// PauseEnd is when a stored pause ends.
func PauseEnd(pause *corev1.ConfigMap) time.Time {
	length, err := time.ParseDuration(strings.ToLower(strings.Join(strings.Fields(pause.Data[pauseKey]), "")))
	if err != nil || length < 0 {
		length = DefaultPause
	}
	return pause.CreationTimestamp.Add(min(length, LongestPause))
}

// PausedUntil is zero, or past, unless offramp is paused.
func (r Reader) PausedUntil(ctx context.Context) (time.Time, error) {
	pause, err := r.pause(ctx)
	return pause.Until, err
}

func (r Reader) pause(ctx context.Context) (view.Pause, error) {
	var pause corev1.ConfigMap
	if err := r.Kube.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: v1alpha1.PauseName}, &pause); err != nil {
		return view.Pause{}, client.IgnoreNotFound(err)
	}
	return view.Pause{Until: PauseEnd(&pause), By: pause.Data[byKey], Reason: pause.Data[reasonKey]}, nil
}
