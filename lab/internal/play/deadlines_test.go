package play

import (
	"errors"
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
	if err := new(deadlines).check(before, before, now); err != nil {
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
		if err := new(deadlines).check(before, after, now); err == nil || !strings.HasPrefix(err.Error(), what) {
			t.Errorf("moving %s gives %v", what, err)
		}
	}
}

func TestAHoldEndsLaterOnlyByTheTimeThatABudgetBlocksIt(t *testing.T) {
	const budget, floor = v1alpha1.ReasonDisruptionBudget, v1alpha1.ReasonFloorReached
	// Both times are in seconds.
	type version struct {
		seen     int
		reason   v1alpha1.Reason
		deadline int
	}
	for name, test := range map[string]struct {
		versions []version
		allowed  bool
	}{
		"once the budget allows":  {[]version{{0, budget, 600}, {30, "", 630}}, true},
		"bit by bit":              {[]version{{0, budget, 600}, {10, budget, 610}, {20, budget, 620}}, true},
		"over two spells":         {[]version{{0, budget, 600}, {10, floor, 600}, {50, budget, 600}, {60, "", 620}}, true},
		"by more":                 {[]version{{0, budget, 600}, {30, "", 640}}, false},
		"twice for one spell":     {[]version{{0, budget, 600}, {30, "", 630}, {60, "", 660}}, false},
		"by the time between two": {[]version{{0, budget, 600}, {10, floor, 600}, {50, budget, 600}, {60, "", 660}}, false},
		"for another reason":      {[]version{{0, floor, 600}, {30, "", 601}}, false},
		"to an earlier time":      {[]version{{0, budget, 600}, {30, "", 590}}, false},
	} {
		zero, before := time.Now(), &v1alpha1.Departure{}
		var l deadlines
		var err error
		for _, v := range test.versions {
			deadline := metav1.NewTime(zero.Add(time.Duration(v.deadline) * time.Second))
			after := &v1alpha1.Departure{Status: v1alpha1.DepartureStatus{Reason: v.reason, Deadline: &deadline}}
			err, before = errors.Join(err, l.check(before, after, zero.Add(time.Duration(v.seen)*time.Second))), after
		}
		if (err == nil) != test.allowed {
			t.Errorf("moving it %s gives %v", name, err)
		}
	}
}
