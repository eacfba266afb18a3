package model

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"time"
)

// Listener forwards a balancer's port to a port of its instances.
type Listener struct {
	Port         int32
	InstancePort int32
	// HTTP has a Classic listener route each request by itself, as an ALB does.
	HTTP bool
}

// HealthCheck is how a balancer probes its targets. Zero values select the
// fastest check that AWS allows: every 5 s, a 2 s timeout, thresholds of 2.
type HealthCheck struct {
	// Port defaults to the port that gets the traffic (on a Classic balancer, the first listener's).
	Port int32
	// Path makes the check an HTTP GET. Without it the check only connects.
	Path               string
	Interval           time.Duration
	Timeout            time.Duration
	HealthyThreshold   int
	UnhealthyThreshold int
}

// ClassicSpec describes a Classic Load Balancer.
type ClassicSpec struct {
	Name        string
	Tags        Tags
	Listeners   []Listener
	HealthCheck HealthCheck
	// Draining turns connection draining on, for at most DrainingTimeout (default 300 s).
	Draining        bool
	DrainingTimeout time.Duration
	SecurityGroups  []string
}

// NetworkSpec describes an NLB. Each listener gets a target group of instances,
// with the balancer's tags and the same health check and attributes.
type NetworkSpec struct {
	Name        string
	Tags        Tags
	Listeners   []Listener
	HealthCheck HealthCheck
	// DeregistrationDelay is deregistration_delay.timeout_seconds. Default 300 s; None is 0 s.
	DeregistrationDelay time.Duration
	// ConnectionTermination is deregistration_delay.connection_termination.enabled.
	ConnectionTermination bool
	// KeepUnhealthyConnections turns target_health_state.unhealthy.connection_termination.enabled off.
	KeepUnhealthyConnections bool
}

const defaultDrainingTime = 300 * time.Second

// ValidName reports whether a balancer or a target group can be called so.
func ValidName(name string) bool { return balancerName.MatchString(name) }

var balancerName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9-]{0,30}[A-Za-z0-9])?$`)

var errBadName = errors.New("the name must be at most 32 letters, digits and inner hyphens")

func (h HealthCheck) withDefaults() HealthCheck {
	h.Interval = cmp.Or(h.Interval, 5*time.Second)
	h.Timeout = cmp.Or(h.Timeout, 2*time.Second)
	h.HealthyThreshold = cmp.Or(h.HealthyThreshold, 2)
	h.UnhealthyThreshold = cmp.Or(h.UnhealthyThreshold, 2)
	return h
}

func (h HealthCheck) validate(longestTimeout int) error {
	var thresholds error
	if min(h.HealthyThreshold, h.UnhealthyThreshold) < 2 || max(h.HealthyThreshold, h.UnhealthyThreshold) > 10 {
		thresholds = errors.New("health check thresholds must be from 2 to 10")
	}
	return errors.Join(
		checkSeconds("health check interval", h.Interval, 5, 300),
		checkSeconds("health check timeout", h.Timeout, 2, longestTimeout),
		thresholds,
	)
}

func checkSeconds(what string, d time.Duration, least, most int) error {
	if d%time.Second != 0 || seconds(d) < least || seconds(d) > most {
		return fmt.Errorf("%s must be whole seconds from %d to %d, not %s", what, least, most, d)
	}
	return nil
}

func checkNameAndListeners(name string, listeners []Listener) error {
	if !balancerName.MatchString(name) {
		return errBadName
	}
	if len(listeners) == 0 {
		return errors.New("a balancer needs a listener")
	}
	return nil
}

func seconds(d time.Duration) int { return int(d / time.Second) }
