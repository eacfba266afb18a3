package play

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

func TestAMovedDeadlineIsNoticed(t *testing.T) {
	now, later := time.Now(), time.Now().Add(time.Second)
	before := &v1alpha1.Departure{
		Spec: v1alpha1.DepartureSpec{Causes: []v1alpha1.Cause{{Type: v1alpha1.CauseEviction, Ceiling: &metav1.Time{Time: now}}}},
		Status: v1alpha1.DepartureStatus{
			Deadline: &metav1.Time{Time: now}, Hook: &v1alpha1.LifecycleHook{HardDeadline: metav1.NewTime(now)},
			Targets: []v1alpha1.TargetStatus{{DeregisteredAt: &metav1.MicroTime{Time: now}, QuietAt: &metav1.MicroTime{Time: now}}},
		},
	}
	if err := movedDeadline(before, before); err != nil {
		t.Error(err)
	}
	for what, move := range map[string]func(*v1alpha1.Departure){
		"the ceiling":       func(d *v1alpha1.Departure) { d.Spec.Causes[0].Ceiling.Time = later },
		"the deadline":      func(d *v1alpha1.Departure) { d.Status.Deadline.Time = later },
		"the hard deadline": func(d *v1alpha1.Departure) { d.Status.Hook.HardDeadline.Time = later },
		"the end of settle": func(d *v1alpha1.Departure) { d.Status.Targets[0].QuietAt.Time = later },
	} {
		after := before.DeepCopy()
		move(after)
		if err := movedDeadline(before, after); err == nil || !strings.HasPrefix(err.Error(), what) {
			t.Errorf("moving %s gives %v", what, err)
		}
	}
}
