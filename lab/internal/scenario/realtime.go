package scenario

import (
	"slices"
	"time"
)

// Slowdown is how much longer a step may take in real time.
const Slowdown = 30

// InRealTime returns the scenario with AWS's default timings, and lags at the slow end of what people
// report. offramp then runs with its own defaults. The scenario's own settings and waits stay as they are.
func (s Scenario) InRealTime() Scenario {
	s.RealTime = true
	s.Cloud = Cloud{
		Tail: s.Cloud.Tail, TargetGroupAttributes: s.Cloud.TargetGroupAttributes, SecurityGroups: s.Cloud.SecurityGroups,
		DeregistrationDelay: 300 * time.Second, GroupFollowsBalancers: s.Cloud.GroupFollowsBalancers,
		ClassicLag: new(time.Second), ApplicationLag: new(10 * time.Second), NetworkLag: new(115 * time.Second),
	}
	if s.Ingress != nil {
		ingress := *s.Ingress
		ingress.HealthCheck = HealthCheck{Interval: 10 * time.Second, Healthy: 2, Unhealthy: 2}
		if ingress.Balancer == NLB {
			s.Cloud.RegistrationLag = new(90 * time.Second)
		}
		if (ingress.Balancer == CLB || ingress.Internal == CLB) && ingress.DrainingTimeout() > 0 {
			ingress.ConnectionDraining = &s.Cloud.DeregistrationDelay
		}
		s.Ingress = &ingress
	}
	s.Steps = slower(s.Steps)
	return s
}

func slower(steps []Step) []Step {
	steps = slices.Clone(steps)
	for i := range steps {
		steps[i].Within, steps[i].Meanwhile = steps[i].Within*Slowdown, slower(steps[i].Meanwhile)
	}
	return steps
}

// Patience stretches a limit that was chosen for the lab's short times.
func (s *Scenario) Patience(limit time.Duration) time.Duration {
	if s.RealTime {
		return limit * Slowdown
	}
	return limit
}
