package main

// staleGuards are those against a second leader, a late cache and an old reply from AWS. Each has the package whose
// tests must notice. A run of the lab meets these races too seldom to show them.
var staleGuards = []testedGuard{
	{"./controllers/internal/claim", guard{
		"a claim rests on the stored departures, not on the cache", "controllers/internal/claim/claim.go",
		"err := r.RefreshDepartures(ctx, &snap);", "err := ctx.Err();",
	}},
	{coreTests, guard{
		"a balancer that a claim gains later is proposed first", core + "claim/balancers.go",
		"case stored != nil && stored.State == v1alpha1.ClaimProposed && sameTargets(stored.Targets, a.targets):", "case true:",
	}},
	{"./lb", guard{
		"a target that drains after it had gone is read twice", "lb/watcher.go",
		"|| !w.showsGoneAsDraining(seen)", "|| true",
	}},
	{"./internal/core/model", guard{
		"a target that drains after it had gone came back", core + "model/holders.go",
		"|| drainsAnew ||", "|| false && drainsAnew ||",
	}},
	{"./internal/core/model", guard{
		"a target that was seen to leave again came back", core + "model/holders.go",
		" || Stamp(member.LeftAt).After(t.DeregisteredAt.Time)", "",
	}},
	{"./internal/core/model", guard{
		"a target that came back lends nobody its deregistration", core + "model/holders.go",
		" && !CameBack(t, v.Readings[t.Balancer].Member(t.Target))", "",
	}},
}
