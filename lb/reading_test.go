package lb

import (
	"testing"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

func TestMemberKeepsTheTimesThatAWSDoesNotReport(t *testing.T) {
	const (
		unlisted = v1alpha1.Health("")
		healthy  = v1alpha1.HealthHealthy
		draining = v1alpha1.HealthDraining
		gone     = v1alpha1.HealthGone
	)
	type reads []v1alpha1.Health
	// Reads are half of memory apart.
	read := func(n time.Duration) time.Time { return time.Unix(0, 0).Add(n * memory / 2) }
	for name, test := range map[string]struct {
		reads reads
		want  Member
	}{
		"never read":                    {nil, Member{Health: v1alpha1.HealthUnknown}},
		"never listed":                  {reads{unlisted}, Member{Health: gone}},
		"unchanged":                     {reads{healthy, healthy}, Member{healthy, read(0), time.Time{}}},
		"left before the first read":    {reads{draining, draining}, Member{draining, read(0), time.Time{}}},
		"drained":                       {reads{healthy, draining, unlisted}, Member{gone, read(2), read(1)}},
		"gone with no draining":         {reads{healthy, unlisted}, Member{gone, read(1), read(1)}},
		"came back":                     {reads{healthy, draining, healthy}, Member{healthy, read(2), time.Time{}}},
		"came back and left unseen":     {reads{healthy, gone, draining}, Member{draining, read(2), read(2)}},
		"joined and left unseen":        {reads{unlisted, draining}, Member{draining, read(1), read(1)}},
		"joined and drained unseen":     {reads{unlisted, gone}, Member{gone, read(1), read(1)}},
		"remembered for a while":        {reads{healthy, unlisted, unlisted}, Member{gone, read(1), read(1)}},
		"forgotten when it is long ago": {reads{healthy, unlisted, unlisted, unlisted}, Member{Health: gone}},
	} {
		t.Run(name, func(t *testing.T) {
			target := v1alpha1.Target{ID: "i-a"}
			var reading Reading
			for n, health := range test.reads {
				seen := map[v1alpha1.Target]v1alpha1.Health{}
				if health != unlisted {
					seen[target] = health
				}
				reading.At = read(time.Duration(n))
				reading.Members = nextMembers(reading.Members, seen, reading.At)
			}
			equal(t, test.want, reading.Member(target))
		})
	}
}
