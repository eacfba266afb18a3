package model

import (
	"slices"
	"strconv"
)

// MaxZones is how many zones the Region has.
const MaxZones = 3

const followsBalancer = "use_load_balancer_configuration"

// ZoneName names a zone, counted from 0. The first is Zone.
func ZoneName(n int) string { return Region + "abc"[n:n+1] }

// SubnetOf gives each zone one subnet. The first zone's is Subnet.
func SubnetOf(zone string) string {
	return Subnet[:len(Subnet)-1] + string("89a"[zone[len(zone)-1]-'a'])
}

// zones are those in use. Every balancer and every group spans them all.
func (c *Cloud) zones() []string {
	names := make([]string, c.options.Zones)
	for n := range names {
		names[n] = ZoneName(n)
	}
	return names
}

// SetCrossZone changes the attribute of a Classic balancer or an NLB. An ALB's is always on.
func (b *Balancer) SetCrossZone(on bool) {
	defer b.cloud.lock()()
	b.crossZone = on || b.application
}

// reachOf returns the zone to whose targets the balancer's node in a zone is limited, or "" if it is not.
func (b *Balancer) reachOf(p *pool, zone string) string {
	crosses, err := strconv.ParseBool(p.crossZone)
	if err != nil {
		crosses = b.crossZone
	}
	if crosses {
		return ""
	}
	return zone
}

// inDNS returns the zones whose addresses a look-up gives now.
func (b *Balancer) inDNS() []string {
	all := b.cloud.zones()
	if b.arn == "" && !b.cloud.options.Unverified.ClassicZoneLeavesDNS {
		return all
	}
	if b.arn != "" && len(all) > 1 {
		all = slices.DeleteFunc(all, func(zone string) bool { return zone == b.cloud.shifted })
	}
	good := slices.DeleteFunc(slices.Clone(all), func(zone string) bool {
		return slices.ContainsFunc(b.pools, func(p *pool) bool { return p.fallsShort(p.leavesDNS, b.reachOf(p, zone)) })
	})
	if len(good) == 0 {
		return all
	}
	return good
}

// nextZone plays the clients' DNS, so that one socket can stand for all of a balancer's nodes.
// Each connection looks the name up, and goes to any address that some client may still hold.
func (b *Balancer) nextZone() string {
	c := b.cloud
	answer := b.inDNS()
	for _, zone := range answer {
		b.heldUntil[zone] = c.now.Add(c.options.DNSTTL)
	}
	held := slices.DeleteFunc(c.zones(), func(zone string) bool {
		return !slices.Contains(answer, zone) && !c.now.Before(b.heldUntil[zone])
	})
	b.turn++
	return held[b.turn%len(held)]
}

func (t *target) within(zone string) bool { return zone == "" || t.instance.zone == zone }

// ShiftAway has every NLB and ALB send nothing new to a zone, as a zonal shift does. "" ends the shift.
func (c *Cloud) ShiftAway(zone string) {
	defer c.lock()()
	c.shifted, c.shiftedAt = zone, c.now
}
