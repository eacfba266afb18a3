package cloud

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
)

// attributes has only those that the group's kind of balancer has.
func (p *pool) attributes() map[string]string {
	all := map[string]string{
		delayAttribute: strconv.Itoa(seconds(p.drainingTime)), crossZoneAttribute: p.crossZone,

		"target_group_health.dns_failover.minimum_healthy_targets.count":                 "1",
		"target_group_health.dns_failover.minimum_healthy_targets.percentage":            "off",
		"target_group_health.unhealthy_state_routing.minimum_healthy_targets.count":      "1",
		"target_group_health.unhealthy_state_routing.minimum_healthy_targets.percentage": "off",
	}
	if !p.http {
		all[cutsDrainedAttribute], all[cutsUnhealthyAttribute] = strconv.FormatBool(p.cutsAfterDrain), strconv.FormatBool(p.cutsUnhealthy)
		all["target_health_state.unhealthy.draining_interval_seconds"] = "0"
		all["proxy_protocol_v2.enabled"] = "false"
	}
	return all
}

// setAttributes changes all or nothing. It refuses a change that the traffic would not follow.
func (p *pool) setAttributes(changes map[string]string) error {
	present, next := p.attributes(), *p
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		value := changes[key]
		was, known := present[key]
		var err error
		switch {
		case known && value == was:
		case key == "preserve_client_ip.enabled" && !p.http:
			// No target here looks at the client's address.
		case key == delayAttribute:
			var n int
			if n, err = strconv.Atoi(value); err == nil {
				next.drainingTime = time.Duration(n) * time.Second
				err = checkSeconds("deregistration delay", next.drainingTime, 0, 3600)
			}
		case key == crossZoneAttribute && slices.Contains([]string{"true", "false", followsBalancer}, value):
			next.crossZone = value
		case key == cutsDrainedAttribute && known:
			next.cutsAfterDrain, err = strconv.ParseBool(value)
		case key == cutsUnhealthyAttribute && known:
			next.cutsUnhealthy, err = strconv.ParseBool(value)
		default:
			err = errors.New("the stand-in cannot do that")
		}
		if err != nil {
			return fmt.Errorf("set %s to %q: %w", key, value, err)
		}
	}
	p.drainingTime, p.crossZone, p.cutsAfterDrain, p.cutsUnhealthy = next.drainingTime, next.crossZone, next.cutsAfterDrain, next.cutsUnhealthy
	return nil
}

func attributeList(attributes map[string]string) element {
	return listOf("Attributes", slices.Sorted(maps.Keys(attributes)), func(key string) element { return attribute(key, attributes[key]) })
}

func attribute[T string | bool](key string, value T) element {
	return member(text("Key", key), text("Value", value))
}

func (c *Cloud) describeTargetGroupAttributes(q query) (result, *apiError) {
	g, err := c.targetGroupWithARN(q.Get("TargetGroupArn"))
	if err != nil {
		return nil, err
	}
	return result{attributeList(g.attributes())}, nil
}

func (c *Cloud) modifyTargetGroupAttributes(q query) (result, *apiError) {
	g, refusal := c.targetGroupWithARN(q.Get("TargetGroupArn"))
	if refusal != nil {
		return nil, refusal
	}
	if err := g.setAttributes(q.tags("Attributes")); err != nil {
		return nil, invalid("%v", err)
	}
	return result{attributeList(g.attributes())}, nil
}
