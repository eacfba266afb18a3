package model

import (
	"testing"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// A target can return and leave again between two reads. Its settle must then start over.
func TestATargetThatCameBackLendsNobodyItsDeregistration(t *testing.T) {
	left := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, test := range map[string]struct {
		state    v1alpha1.TargetState
		member   Member
		cameBack bool
	}{
		"it is still draining":        {v1alpha1.TargetDraining, Member{Health: v1alpha1.HealthDraining, LeftAt: left}, false},
		"it has gone":                 {v1alpha1.TargetDrained, Member{Health: v1alpha1.HealthGone, LeftAt: left}, false},
		"it is registered":            {v1alpha1.TargetDraining, Member{Health: v1alpha1.HealthInitial}, true},
		"it was seen to leave again":  {v1alpha1.TargetDraining, Member{Health: v1alpha1.HealthDraining, LeftAt: left.Add(time.Minute)}, true},
		"it drains after it had gone": {v1alpha1.TargetDrained, Member{Health: v1alpha1.HealthDraining}, true},
	} {
		target := v1alpha1.TargetStatus{State: test.state, DeregisteredAt: Stamp(left)}
		if got := CameBack(target, test.member); got != test.cameBack {
			t.Errorf("if %s, it came back: %t", name, got)
		}
		v := (&Snapshot{Readings: map[v1alpha1.BalancerRef]Reading{{}: {Members: map[v1alpha1.Target]Member{{}: test.member}}}}).View()
		if at := v.holdersOf(&v1alpha1.Claim{State: v1alpha1.ClaimConfirmed}, target, Holders{}).DeregisteredAt; at.IsZero() != test.cameBack {
			t.Errorf("if %s, other departures take it to have left at %s", name, at)
		}
	}
}
