package snapshot

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/internal/kube/marks"
	"github.com/offramp-dev/offramp/internal/settings"
)

// FuzzMarks reads whatever someone has put in our annotations. A notice counts only if it names the node's own instance.
func FuzzMarks(f *testing.F) {
	const instance = "i-0123456789abcdef0"
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	f.Add(notice.Notices{InstanceID: instance}.With(notice.Notice{Kind: notice.KindSpot, Deadline: now.Add(time.Minute)}).String())
	for _, seed := range []string{`{"hash": "a", "owner": {"name": "b"}}`, "on-drain", "2030-01-01T00:00:00Z", "null", "{", ""} {
		f.Add(seed)
	}
	s := settings.Default()
	f.Fuzz(func(t *testing.T, value string) {
		annotations := map[string]string{}
		for _, key := range []string{
			v1alpha1.NoticesAnnotation, v1alpha1.QueuedNoticesAnnotation, v1alpha1.CordonAnnotation, v1alpha1.ReplacedAnnotation,
			v1alpha1.PreviousCostAnnotation,
		} {
			annotations[key] = value
		}
		object := metav1.ObjectMeta{Annotations: annotations, DeletionTimestamp: &metav1.Time{Time: now}}
		node := Node(&corev1.Node{ObjectMeta: object, Spec: corev1.NodeSpec{ProviderID: "aws:///a/" + instance}}, &s, now)
		if !node.CordonMode.Valid() || !node.HardDeadline.IsZero() && !strings.Contains(value, instance) && !strings.Contains(value, `\u`) {
			t.Errorf("%q gives %+v", value, node)
		}
		pod := &corev1.Pod{ObjectMeta: object}
		marks.GiveBack(pod)
		marks.Latch(pod, false)
		// A note is kept, or its pod is given back; never neither.
		if metav1.HasAnnotation(pod.ObjectMeta, v1alpha1.ReplacedAnnotation) == (metav1.GetControllerOf(pod) != nil) || metav1.HasAnnotation(pod.ObjectMeta, v1alpha1.PreviousCostAnnotation) {
			t.Errorf("%q leaves %v and %v", value, pod.Annotations, pod.OwnerReferences)
		}
	})
}
