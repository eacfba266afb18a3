package model

// triesInitial reports whether targets get traffic before they have passed a check. An NLB's instances do
// (cloud-provider-aws#87).
func (p *pool) triesInitial() bool { return !p.classic && !p.http && p.targetType == InstanceTargets }

// onTrial lasts from when the data plane learns of such a registration until the checks have passed or failed.
func (p *pool) onTrial(t *target) bool {
	return p.triesInitial() && t.state() == Initial && !p.cloud.now.Before(t.knownAt)
}

// stillOnTrial is onTrial as one of the balancer's nodes sees it.
func (p *pool) stillOnTrial(node balancerNode, t *target) bool {
	return p.onTrial(t) || t.wasOnTrial && p.unaware(node, t.changedAt)
}

// isNew reports whether an instance's first registration is that of a new node, or with a new balancer.
func (p *pool) isNew(i *instance) bool {
	b := p.balancer()
	return i.launched.After(p.created) || b != nil && b.turn == 0
}

// triesNew reports whether a flow goes to a new target only because that is on trial: others could have served it.
func (p *pool) triesNew(t *target, zone string) bool {
	return t.isNew && p.triesInitial() && !p.failsOpen(zone)
}
