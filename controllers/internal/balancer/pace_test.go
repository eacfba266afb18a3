package balancer

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/offramp-dev/offramp/internal/settings"
)

func TestOnlyALargeBalancerIsPaced(t *testing.T) {
	const idle = 30 * time.Second
	for _, test := range []struct {
		targets, departures int
		read, store         time.Duration
	}{
		{0, 0, idle, 0},
		{300, 0, idle, 0},
		{1000, 0, 100 * time.Second, 15 * time.Second},
		{1000, 1, idle, 15 * time.Second},
	} {
		if read, store := readInterval(idle, test.targets, test.departures), storeDelay(idle, test.targets); read != test.read || store != test.store {
			t.Errorf("%+v: read every %s, stored after %s", test, read, store)
		}
	}
}

func TestIdleTargetGroupsStayBelowOneCallASecondAndComeDueApart(t *testing.T) {
	const window = 2 * time.Hour
	aws, start := settings.Default().AWS, time.Unix(1e9, 0)
	for _, groups := range []int{10, 30, 300, 3000} {
		var calls int
		busiest := map[time.Duration]int{}
		for i := range groups {
			id := fmt.Sprint("arn:targetgroup/app-", i)
			for at := nextTurn(id, start, aws.IdleInterval, groups, groupsPerRead); at.Sub(start) < window; at = nextTurn(id, at, aws.IdleInterval, groups, groupsPerRead) {
				calls++
				busiest[at.Sub(start).Truncate(5*time.Second)]++
			}
			for at := nextTurn(id, start, aws.DiscoveryInterval, groups, groupsPerLookup); at.Sub(start) < window; at = nextTurn(id, at, aws.DiscoveryInterval, groups, groupsPerLookup) {
				calls += 2
			}
		}
		if rate, burst := float64(calls)/window.Seconds(), slices.Max(slices.Collect(maps.Values(busiest))); rate > 1 || rate < 0.3 || burst > aws.Burst {
			t.Errorf("%d groups take %.2f calls a second, and up to %d reads together", groups, rate, burst)
		}
	}
}
