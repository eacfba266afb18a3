package evidence

import (
	"cmp"
	"slices"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// keptLags is how many a balancer remembers. So many further departures end the effect of one slow day.
const keptLags = 10

// LagsOf returns those of a departure's final receipts, by balancer.
func LagsOf(d *v1alpha1.Departure) map[v1alpha1.BalancerRef][]v1alpha1.Lag {
	lags := map[v1alpha1.BalancerRef][]v1alpha1.Lag{}
	for ref, receipt := range d.Status.Receipts() {
		if receipt.WatchEnded && receipt.LagMillis != nil && receipt.LastTrafficAt != nil {
			lags[ref.Balancer] = append(lags[ref.Balancer],
				v1alpha1.Lag{Target: ref.ID, LastTrafficAt: *receipt.LastTrafficAt, Millis: *receipt.LagMillis})
		}
	}
	return lags
}

// Latest merges new lags into a balancer's. A node's departure and its pod's can both have seen the same one.
func Latest(stored, seen []v1alpha1.Lag) []v1alpha1.Lag {
	all := slices.Clone(stored)
	for _, lag := range seen {
		if !slices.ContainsFunc(all, func(known v1alpha1.Lag) bool {
			return known.Target == lag.Target &&
				known.LastTrafficAt.Sub(lag.LastTrafficAt.Time).Abs() < v1alpha1.ShortestSilence
		}) {
			all = append(all, lag)
		}
	}
	slices.SortFunc(all, func(a, b v1alpha1.Lag) int {
		return cmp.Or(b.LastTrafficAt.Compare(a.LastTrafficAt.Time), cmp.Compare(a.Target, b.Target))
	})
	return all[:min(len(all), keptLags)]
}
