package lb

import (
	"testing"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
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
		want  model.Member
	}{
		"never read":                    {nil, model.Member{Health: v1alpha1.HealthUnknown}},
		"never listed":                  {reads{unlisted}, model.Member{Health: gone}},
		"unchanged":                     {reads{healthy, healthy}, model.Member{Health: healthy, Since: read(0), LeftAt: time.Time{}}},
		"left before the first read":    {reads{draining, draining}, model.Member{Health: draining, Since: read(0), LeftAt: time.Time{}}},
		"drained":                       {reads{healthy, draining, unlisted}, model.Member{Health: gone, Since: read(2), LeftAt: read(1)}},
		"gone with no draining":         {reads{healthy, unlisted}, model.Member{Health: gone, Since: read(1), LeftAt: read(1)}},
		"came back":                     {reads{healthy, draining, healthy}, model.Member{Health: healthy, Since: read(2), LeftAt: time.Time{}}},
		"came back and left unseen":     {reads{healthy, gone, draining}, model.Member{Health: draining, Since: read(2), LeftAt: read(2)}},
		"joined and left unseen":        {reads{unlisted, draining}, model.Member{Health: draining, Since: read(1), LeftAt: read(1)}},
		"joined and drained unseen":     {reads{unlisted, gone}, model.Member{Health: gone, Since: read(1), LeftAt: read(1)}},
		"remembered for a while":        {reads{healthy, unlisted, unlisted}, model.Member{Health: gone, Since: read(1), LeftAt: read(1)}},
		"forgotten when it is long ago": {reads{healthy, unlisted, unlisted, unlisted}, model.Member{Health: gone}},
	} {
		t.Run(name, func(t *testing.T) {
			target := v1alpha1.Target{ID: "i-a"}
			var reading model.Reading
			for n, health := range test.reads {
				seen := map[v1alpha1.Target]v1alpha1.Health{}
				if health != unlisted {
					seen[target] = health
				}
				reading.At = read(time.Duration(n))
				reading.Members = nextMembers(reading.Members, seen, reading.At)
			}
			for n, health := range test.reads {
				if health == healthy && !test.want.Since.IsZero() {
					test.want.SeenRegisteredAt = read(time.Duration(n))
				}
			}
			equal(t, test.want, reading.Member(target))
		})
	}
}
