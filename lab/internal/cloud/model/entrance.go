package model

import (
	"slices"
	"strconv"
)

// Entrance is one listener of a balancer, with the members behind it. It has none once the listener is gone.
type Entrance struct {
	Balancer *Balancer
	Port     int32
}

// Entrances has one for each listener that the balancer has now.
func (b *Balancer) Entrances() (all []Entrance) {
	for _, l := range b.Listeners() {
		all = append(all, Entrance{Balancer: b, Port: l.Port})
	}
	return all
}

// Addr is the loopback host:port that clients connect to.
func (e Entrance) Addr() string { return e.Balancer.Addr(e.Port) }

func read[T any](e Entrance, of func(*pool) T) (value T) {
	defer e.Balancer.cloud.lock()()
	if p := e.Balancer.poolOn(e.Port); p != nil {
		value = of(p)
	}
	return value
}

// ID is the name of a Classic balancer, or the ARN of a target group.
func (e Entrance) ID() string { return read(e, (*pool).id) }

// ByAddress reports whether the members are ip targets.
func (e Entrance) ByAddress() bool {
	return read(e, func(p *pool) bool { return p.targetType != InstanceTargets })
}

// Attributes are a target group's, or a Classic balancer's connection draining; and the balancer's own CrossZone.
func (e Entrance) Attributes() map[string]string {
	return read(e, func(p *pool) map[string]string {
		all := map[string]string{"ConnectionDraining.Enabled": strconv.FormatBool(p.drains)}
		if !p.classic {
			all = p.attributes()
		}
		all["CrossZone"] = strconv.FormatBool(e.Balancer.crossZone)
		return all
	})
}

// Members lists the registered and the draining members.
func (e Entrance) Members() []Member { return read(e, (*pool).members) }

// Registered lists the ids of the members that are not draining. An instance must be on the group's port.
func (e Entrance) Registered() []string {
	return read(e, func(p *pool) (ids []string) {
		for _, t := range p.targets {
			if t.phase == registered && (p.targetType != InstanceTargets || t.port == p.port) {
				ids = append(ids, t.instance.id)
			}
		}
		return ids
	})
}

// Healthy lists the ids of the members that AWS calls healthy.
func (e Entrance) Healthy() (ids []string) {
	for _, m := range e.Members() {
		if m.State == Healthy && !slices.Contains(ids, m.ID) {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

// Writes counts the wire calls that asked to change the members or their rules, refused ones included and the owner's left out.
func (e Entrance) Writes() int {
	return read(e, func(p *pool) int { return p.cloud.writes[p.id()] })
}

func (p *pool) id() string {
	if p.classic {
		return p.name
	}
	return p.arn
}
