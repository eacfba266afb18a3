package settings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// ServiceLimits bounds what a Service's annotations can ask for.
type ServiceLimits struct {
	// The shortest settle that a [Service's annotation](#service-annotations) can set.
	MinSettle time.Duration `yaml:"minSettle"`
	// The longest, and the most to which a lag raises a balancer's settle.
	// Never more than three quarters of the shortest hold, or of `stopHook.cap`.
	MaxSettle time.Duration `yaml:"maxSettle"`
}

// Overrides is what a Service's annotations ask for. The zero value asks for nothing.
type Overrides struct {
	Settle    *time.Duration
	Floor     Floor
	ReleaseAt Point
}

// Floor is how many healthy targets a balancer should keep. The zero value is half.
type Floor struct {
	Targets, Percent int
}

// Of returns the floor of a balancer with so many targets. It is at least one.
func (f Floor) Of(total int) int {
	if f == (Floor{}) {
		f.Percent = 50
	}
	return max(1, f.Targets, (total*f.Percent+99)/100)
}

// Overrides reads a Service's annotations. What is malformed is ignored and what is
// beyond the limits is brought within them; each is returned as a fault.
func (s *Settings) Overrides(annotations map[string]string) (o Overrides, faults []error) {
	for _, name := range slices.Sorted(maps.Keys(annotations)) {
		var fault error
		switch value := annotations[name]; {
		case name == v1alpha1.SettleAnnotation:
			o.Settle, fault = s.parseSettle(value)
		case name == v1alpha1.FloorAnnotation:
			o.Floor, fault = parseFloor(value)
		case name == v1alpha1.ReleaseAtAnnotation:
			o.ReleaseAt, fault = parsePoint(value)
		case strings.HasPrefix(name, v1alpha1.GroupVersion.Group+"/"):
			fault = fmt.Errorf("%s is no annotation for a Service, so it is ignored; use %s, %s or %s",
				name, v1alpha1.SettleAnnotation, v1alpha1.FloorAnnotation, v1alpha1.ReleaseAtAnnotation)
		}
		if fault != nil {
			faults = append(faults, fault)
		}
	}
	return o, faults
}

// Applied is what holds for a balancer whose Service asks for something.
func (s *Settings) Applied(kind v1alpha1.BalancerKind, asked Overrides) v1alpha1.Applied {
	return v1alpha1.Applied{
		Settle: metav1.Duration{Duration: *cmp.Or(asked.Settle, new(s.Settle.For(kind)))},
		//nolint:gosec // parseFloor bounds them
		FloorTargets: int32(asked.Floor.Targets), FloorPercent: int32(asked.Floor.Percent),
		NodeReleaseAt: string(cmp.Or(asked.ReleaseAt, s.ReleaseAt.Node)),
		PodReleaseAt:  string(cmp.Or(asked.ReleaseAt, s.ReleaseAt.Pod)),
	}
}

// FitsEveryHold is the longest wait for quiet that ends no hold at its deadline.
func (s *Settings) FitsEveryHold() time.Duration {
	shortest := min(s.Holds.Eviction, s.Holds.Rollout, s.Holds.LifecycleHook, s.StopHook.Cap)
	return shortest - shortest/4
}

// Raised returns the settle of a balancer that has been seen to lag. Beyond its settle, that gets a quarter to spare.
func (s *Settings) Raised(settle, lag time.Duration) time.Duration {
	if lag <= settle {
		return settle
	}
	wanted := (lag + lag/4).Truncate(time.Second) + time.Second
	return max(settle, min(wanted, s.ServiceLimits.MaxSettle, s.FitsEveryHold()))
}

func (s *Settings) parseSettle(value string) (*time.Duration, error) {
	asked, err := time.ParseDuration(strings.ReplaceAll(tidy(value), " ", ""))
	if err != nil || asked < 0 {
		return nil, malformed(v1alpha1.SettleAnnotation, value, "a duration with a unit, such as 90s")
	}
	least, most := s.ServiceLimits.MinSettle, min(s.ServiceLimits.MaxSettle, s.FitsEveryHold())
	settle := min(max(asked, least), most)
	if settle != asked {
		err = fmt.Errorf("%s is %.60q, but offramp's settings allow from %s to %s, so %s is used",
			v1alpha1.SettleAnnotation, value, least, most, settle)
	}
	return &settle, err
}

func parseFloor(value string) (Floor, error) {
	digits, isShare := strings.CutSuffix(tidy(value), "%")
	n, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 16)
	switch {
	case err != nil, n == 0, isShare && n > 100:
		return Floor{}, malformed(v1alpha1.FloorAnnotation, value,
			"a number of targets such as 2, or a share from 1% to 100%")
	case isShare:
		return Floor{Percent: int(n)}, nil
	}
	return Floor{Targets: int(n)}, nil
}

func parsePoint(value string) (Point, error) {
	if p := Point(tidy(value)); p == Quiet || p == Drained {
		return p, nil
	}
	return "", malformed(v1alpha1.ReleaseAtAnnotation, value, fmt.Sprintf("%s or %s", Quiet, Drained))
}
