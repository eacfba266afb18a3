package model

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"
)

// The keys of the attributes that change the traffic.
const (
	crossZoneAttribute     = "load_balancing.cross_zone.enabled"
	delayAttribute         = "deregistration_delay.timeout_seconds"
	cutsDrainedAttribute   = "deregistration_delay.connection_termination.enabled"
	cutsUnhealthyAttribute = "target_health_state.unhealthy.connection_termination.enabled"
	intervalAttribute      = "target_health_state.unhealthy.draining_interval_seconds"
	stickyAttribute        = "stickiness.enabled"

	// These two end in "count" or "percentage".
	dnsThreshold     = "target_group_health.dns_failover.minimum_healthy_targets."
	routingThreshold = "target_group_health.unhealthy_state_routing.minimum_healthy_targets."
)

// ErrIntervalWithTermination refuses two attributes that do not go together.
var ErrIntervalWithTermination = errors.New("the unhealthy draining interval can be set only while connection termination is off, " +
	"and must be 0 before that is turned on")

// settings is what a group's attributes decide. A Classic balancer has its own way to set them.
type settings struct {
	crossZone      string // the group's attribute, which can override the balancer's
	drainingTime   time.Duration
	cutsAfterDrain bool
	cutsUnhealthy  bool
	// unhealthyDraining is how long an NLB that does not cut an unhealthy target's flows keeps them.
	unhealthyDraining time.Duration
	// sticky sends all of a client address's flows to one target.
	sticky bool
	// A zone with fewer healthy targets than these fails open, and leaves DNS.
	failOpen, leavesDNS threshold
}

// usualSettings are AWS's defaults for an NLB.
var usualSettings = settings{
	crossZone: followsBalancer, drainingTime: defaultDrainingTime, cutsUnhealthy: true,
	failOpen: threshold{count: 1}, leavesDNS: threshold{count: 1},
}

// attributes has only those that the group's kind of balancer has.
func (p *pool) attributes() map[string]string {
	all := map[string]string{
		delayAttribute: strconv.Itoa(seconds(p.drainingTime)), crossZoneAttribute: p.crossZone,
		dnsThreshold + "count": offOr(p.leavesDNS.count), dnsThreshold + "percentage": offOr(p.leavesDNS.percent),
		routingThreshold + "count": offOr(p.failOpen.count), routingThreshold + "percentage": offOr(p.failOpen.percent),
	}
	if !p.http {
		all[cutsDrainedAttribute], all[cutsUnhealthyAttribute] = strconv.FormatBool(p.cutsAfterDrain), strconv.FormatBool(p.cutsUnhealthy)
		all[intervalAttribute] = strconv.Itoa(seconds(p.unhealthyDraining))
		all[stickyAttribute], all["stickiness.type"] = strconv.FormatBool(p.sticky), "source_ip"
		all["proxy_protocol_v2.enabled"] = "false"
	}
	return all
}

// setAttributes changes all or nothing. It refuses a change that the traffic would not follow.
func (p *pool) setAttributes(changes map[string]string) error {
	present, next := p.attributes(), p.settings
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		value := changes[key]
		was, known := present[key]
		var err error
		switch {
		case known && value == was:
		case key == "preserve_client_ip.enabled" && !p.http:
			// No target here looks at the client's address.
		case key == delayAttribute:
			next.drainingTime, err = parseSeconds(value, 3600)
		case key == intervalAttribute && known:
			next.unhealthyDraining, err = parseSeconds(value, 360000)
		case key == crossZoneAttribute && slices.Contains([]string{"true", "false", followsBalancer}, value):
			next.crossZone = value
		case key == cutsDrainedAttribute && known:
			next.cutsAfterDrain, err = strconv.ParseBool(value)
		case key == cutsUnhealthyAttribute && known:
			next.cutsUnhealthy, err = strconv.ParseBool(value)
		case key == stickyAttribute && known:
			next.sticky, err = strconv.ParseBool(value)
		case key == dnsThreshold+"count":
			next.leavesDNS.count, err = parseOffOr(value, mostTargets)
		case key == dnsThreshold+"percentage":
			next.leavesDNS.percent, err = parseOffOr(value, 100)
		case key == routingThreshold+"count" && value != "off":
			next.failOpen.count, err = parseOffOr(value, mostTargets)
		case key == routingThreshold+"percentage":
			next.failOpen.percent, err = parseOffOr(value, 100)
		default:
			err = errors.New("the stand-in cannot do that")
		}
		if err != nil {
			return fmt.Errorf("set %s to %q: %w", key, value, err)
		}
	}
	// So the way back takes two calls. Whether AWS would take both changes in one is not known.
	if next.cutsUnhealthy && max(p.unhealthyDraining, next.unhealthyDraining) > 0 {
		return ErrIntervalWithTermination
	}
	p.settings = next
	return nil
}

// takeGroupAttributes gives a new group those of the options, which Start has checked.
func (p *pool) takeGroupAttributes() {
	wanted, known := maps.Clone(p.cloud.options.GroupAttributes), p.attributes()
	maps.DeleteFunc(wanted, func(key, _ string) bool { return known[key] == "" })
	_ = p.setAttributes(wanted)
}

const mostTargets = 1000

func offOr(n int) string {
	if n == 0 {
		return "off"
	}
	return strconv.Itoa(n)
}

func parseOffOr(value string, most int) (int, error) {
	n, err := strconv.Atoi(value)
	if value != "off" && (err != nil || n < 1 || n > most) {
		return 0, fmt.Errorf("it must be from 1 to %d", most)
	}
	return n, nil
}

func parseSeconds(value string, most int) (time.Duration, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < 0 || n > most {
		return 0, fmt.Errorf("it must be whole seconds from 0 to %d", most)
	}
	return time.Duration(n) * time.Second, nil
}
