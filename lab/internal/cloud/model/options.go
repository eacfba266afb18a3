package model

import "time"

// None turns off a lag whose zero value selects its default.
const None time.Duration = -1

// Options shape a Cloud. The zero value is ready to use.
type Options struct {
	// ClassicLag is how long a Classic balancer still sends new connections
	// to an instance that the API reports as leaving. Default 1 s.
	ClassicLag time.Duration
	// NetworkLag is the same for an NLB, after a target is reported draining
	// or unhealthy. Default 2 s.
	NetworkLag time.Duration
	// ApplicationLag is the same for an ALB's new requests. Default 2 s.
	ApplicationLag time.Duration
	// Tail adds a balancer node that can lag longer. The lags above are those of the slowest of the others.
	Tail Tail
	// GroupAttributes are set on every new target group, but for those that its kind of balancer lacks.
	GroupAttributes map[string]string
	// Zones is how many are in use. Default 1.
	Zones int
	// DNSTTL is how long clients keep the address of a zone that has left DNS. Default 60 s.
	DNSTTL time.Duration
	// RegistrationLag passes before a new target's first health check. Default 1 s.
	RegistrationLag time.Duration
	// PageSize caps every page, whatever the caller asks for. Default: AWS's own sizes.
	PageSize int
	// BlackHole makes connections to a terminated instance hang instead of being reset.
	BlackHole bool
	// Unverified picks a reading wherever AWS's behaviour is not known.
	Unverified Unverified
	// OnEvent receives one short sentence per change, in order, from one
	// goroutine. It may call the Cloud, but must not block or close it.
	OnEvent func(sentence string)

	// Clock is time.Now, unless a test moves the time itself.
	Clock func() time.Time
}

// Tail is a balancer node that gets a share of the connections, from 0 to 1.
type Tail struct {
	Lag   time.Duration
	Share float64
}

// Unverified has a switch for each behaviour that AWS does not document. The
// zero value of each is the reading that is harder on a client.
type Unverified struct {
	// ClassicListsDraining keeps a draining instance in DescribeLoadBalancers.
	ClassicListsDraining bool
	// ClassicRegistersDraining lets a registration end an instance's draining.
	// Otherwise the call succeeds and the instance still leaves.
	ClassicRegistersDraining bool
	// ClassicOmitsTerminated hides terminated instances from DescribeInstanceHealth.
	ClassicOmitsTerminated bool
	// ClassicDrainedReasonIsELB gives a drained instance another reason code than a failing one.
	ClassicDrainedReasonIsELB bool
	// ClassicZoneLeavesDNS takes a zone with no healthy instance out of DNS, as on an NLB.
	ClassicZoneLeavesDNS bool
	// ClassicMemory is how long a drained instance reads OutOfService before
	// it becomes an InvalidInstance. Default 2 s.
	ClassicMemory time.Duration

	// RepeatedRegistrationIsIgnored leaves a registered target alone when
	// RegisterTargets names it. Otherwise it starts again from initial.
	RepeatedRegistrationIsIgnored bool
	// RepeatedDeregistrationIsIgnored keeps the timer of a draining target running.
	// Otherwise DeregisterTargets restarts it.
	RepeatedDeregistrationIsIgnored bool
	// ReregistrationSkipsInitial gives a draining target its health back at once.
	ReregistrationSkipsInitial bool
	// PartialBatches applies the valid part of a batch that fails with InvalidTarget.
	PartialBatches bool
	// VanishedTargetsAreValid lets calls other than RegisterTargets name an
	// instance that no longer exists. Otherwise they fail with InvalidTarget.
	VanishedTargetsAreValid bool
	// WrongPortIsInvalid fails a health read that names a member on another
	// port. Otherwise the answer looks like a drained target's.
	WrongPortIsInvalid bool
	// ListsDrainedTargets keeps drained targets in an unfiltered health read, as unused.
	ListsDrainedTargets bool
	// FailOpenSparesDraining keeps fail-open traffic away from draining targets.
	FailOpenSparesDraining bool
	// FailOpenUsesRegistering gives fail-open traffic to a target whose registration is still in progress.
	FailOpenUsesRegistering bool
	// FailedChecksSpareDraining keeps the flows of a deregistered target whose checks fail.
	FailedChecksSpareDraining bool

	// AutoScalingIsUnthrottled lifts the limit, otherwise that of the balancer APIs.
	AutoScalingIsUnthrottled bool
	// GroupSparesDeregistered keeps an instance that someone has taken out of an attached
	// balancer. Otherwise a group with the health check type ELB terminates it.
	GroupSparesDeregistered bool
	// PlainHookErrors leaves out the hook's name when another hook holds the instance.
	PlainHookErrors bool
}

func (o Options) withDefaults() Options {
	o.ClassicLag = durationOr(o.ClassicLag, time.Second)
	o.NetworkLag = durationOr(o.NetworkLag, 2*time.Second)
	o.ApplicationLag = durationOr(o.ApplicationLag, 2*time.Second)
	o.DNSTTL = durationOr(o.DNSTTL, time.Minute)
	o.Zones = max(o.Zones, 1)
	o.RegistrationLag = durationOr(o.RegistrationLag, time.Second)
	o.Unverified.ClassicMemory = durationOr(o.Unverified.ClassicMemory, 2*time.Second)
	if o.OnEvent == nil {
		o.OnEvent = func(string) {}
	}
	if o.Clock == nil {
		o.Clock = time.Now
	}
	return o
}

func durationOr(d, fallback time.Duration) time.Duration {
	if d == 0 {
		return fallback
	}
	return max(d, 0)
}
