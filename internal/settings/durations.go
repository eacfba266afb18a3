package settings

import (
	"fmt"
	"time"
)

// Range is one duration among the settings, and what it may be. The chart checks its values against the same table.
type Range struct {
	Name  string        `yaml:"name"`
	Value time.Duration `yaml:"default"`
	Least time.Duration `yaml:"least"`
	Most  time.Duration `yaml:"most"`
	// NotBelow names an earlier one, whose value takes the place of Least.
	NotBelow       string `yaml:"notBelow,omitempty"`
	OutlastsSettle bool   `yaml:"outlastsSettle,omitempty"`
}

func within(name string, value, least, most time.Duration) Range {
	return Range{Name: name, Value: value, Least: least, Most: most}
}

func (r Range) notBelow(other string) Range {
	r.NotBelow = other
	return r
}

func (r Range) outlastingSettle() Range {
	r.OutlastsSettle = true
	return r
}

// Ranges lists every duration.
func (s *Settings) Ranges() []Range {
	const (
		moment = 100 * time.Millisecond
		day    = 24 * time.Hour
	)
	return []Range{
		within("settle.clb", s.Settle.CLB, 0, time.Hour),
		within("settle.nlb", s.Settle.NLB, 0, time.Hour),
		within("settle.alb", s.Settle.ALB, 0, time.Hour),
		within("settle.dnsTTL", s.Settle.DNSTTL, 0, time.Hour),
		within("warmUp", s.WarmUp, 0, time.Hour),
		within("serviceLimits.minSettle", s.ServiceLimits.MinSettle, 0, time.Hour),
		within("serviceLimits.maxSettle", s.ServiceLimits.MaxSettle, 0, time.Hour).notBelow("serviceLimits.minSettle"),
		within("holds.eviction", s.Holds.Eviction, time.Second, day).outlastingSettle(),
		within("holds.rollout", s.Holds.Rollout, time.Second, day).outlastingSettle(),
		within("holds.lifecycleHook", s.Holds.LifecycleHook, time.Second, 2*day).outlastingSettle(),
		within("longJobs.limit", s.LongJobs.Limit, time.Second, 2*day),
		within("serving.launchLimit", s.Serving.LaunchLimit, time.Second, 2*day),
		within("holds.autoscaler", s.Holds.Autoscaler, time.Second, day),
		within("holds.terminationHandler", s.Holds.TerminationHandler, time.Second, day),
		within("holds.unwatchedSpot", s.Holds.UnwatchedSpot, 0, day),
		within("notices.maintenanceLead", s.Notices.MaintenanceLead, time.Second, 30*day),
		within("notices.rebalanceLimit", s.Notices.RebalanceLimit, time.Second, day),
		within("autoScaling.heartbeatTimeout", s.AutoScaling.HeartbeatTimeout, 30*time.Second, 2*time.Hour),
		within("holds.causeGrace", s.Holds.CauseGrace, time.Second, time.Hour),
		within("holds.replacementGrace", s.Holds.ReplacementGrace, 0, time.Hour),
		within("holds.withdrawAfter", s.Holds.WithdrawAfter, time.Second, time.Hour),
		within("shutdownDelay", s.ShutdownDelay, 0, 15*time.Second),
		within("webhooks.certLifetime", s.Webhooks.CertLifetime, time.Hour, 365*day),
		within("webhooks.checkInterval", s.Webhooks.CheckInterval, time.Second, day),
		within("stopHook.cap", s.StopHook.Cap, time.Second, day).outlastingSettle(),
		within("stopHook.kubeProxyLag", s.StopHook.KubeProxyLag, 0, time.Minute),
		within("stopHook.exitAllowance", s.StopHook.ExitAllowance, 0, day),
		within("aws.callTimeout", s.AWS.CallTimeout, moment, time.Minute),
		within("aws.pollInterval", s.AWS.PollInterval, moment, time.Minute),
		within("aws.idleInterval", s.AWS.IdleInterval, 0, 30*time.Minute).notBelow("aws.pollInterval"),
		within("aws.maxReadAge", s.AWS.MaxReadAge, 0, time.Hour).notBelow("aws.pollInterval"),
		within("aws.discoveryInterval", s.AWS.DiscoveryInterval, time.Second, day),
		// The shortest heartbeat timeout that AWS allows is 30 s.
		within("autoScaling.pollInterval", s.AutoScaling.PollInterval, moment, 15*time.Second),
		within("doctor.interval", s.Doctor.Interval, time.Second, day),
		within("history.maxAge", s.History.MaxAge, time.Second, 365*day),
		within("leaderElection.leaseDuration", s.LeaderElection.LeaseDuration, 2*time.Second, 10*time.Minute),
	}
}

func (s *Settings) validateDurations() error {
	values, settle := map[string]time.Duration{}, s.Settle.Longest()
	for _, r := range s.Ranges() {
		values[r.Name] = r.Value
		switch least := max(r.Least, values[r.NotBelow]); {
		case r.Value < least || r.Value > r.Most:
			return fmt.Errorf("%s cannot be %s; write a duration from %s to %s", r.Name, r.Value, least, r.Most)
		case r.OutlastsSettle && r.Value <= settle:
			return fmt.Errorf("%s (%s) would end before the longest settle (%s); raise it, or lower settle",
				r.Name, r.Value, settle)
		}
	}
	return nil
}
