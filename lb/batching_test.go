package lb

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

var patient = model.BatchWindow{Lull: 2 * time.Second, Longest: 10 * time.Second}

// trickle queues so many targets, a second apart.
func trickle(m *Monitor, count int) {
	for n := range count {
		m.DeregisterWithin(inWeb(fmt.Sprint("i-", n)), patient)
		time.Sleep(time.Second)
	}
}

func TestPatientWritesShareACall(t *testing.T) {
	for name, test := range map[string]struct {
		act  func(*Monitor)
		want []string
	}{
		"at the first lull": {func(m *Monitor) { trickle(m, 4) }, []string{"5s deregister 4", "5s read"}},
		"at the longest wait, if there is no lull": {
			func(m *Monitor) { trickle(m, 10) }, []string{"10s deregister 10", "10s read"},
		},
		"with one that cannot wait": {
			func(m *Monitor) {
				trickle(m, 3)
				m.Deregister(inWeb("i-now"))
				m.DeregisterWithin(inWeb("i-last"), patient)
			},
			[]string{"3.005s deregister 5", "3.005s read"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m, r := watch(t, nil)
				test.act(m)
				equal(t, test.want, r.callsWithin(time.Minute))
			})
		})
	}
}

func TestPollsAreSpacedWhileWritesWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, r := watch(t, nil)
		for n := range 7 {
			r.set(fmt.Sprint("i-", n), v1alpha1.HealthHealthy)
		}
		m.ReadAt(web, time.Now())
		equal(t, []string{"0s read"}, r.callsWithin(time.Second))
		m.ReadAt(web, time.Now().Add(time.Second))
		trickle(m, 7)
		equal(t, []string{"5s read", "9s deregister 7", "9s read"}, r.callsWithin(time.Minute))
	})
}

func TestOnlyADeregistrationThatWasNeverSentIsRecalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, r := watch(t, map[string]v1alpha1.Health{"i-0": v1alpha1.HealthHealthy})
		trickle(m, 1)
		m.Recall(inWeb("i-0"))
		equal(t, []string{"1s read"}, r.callsWithin(time.Minute))
		equal(t, 0, len(m.Reading(web).Pending))

		m.Register(inWeb("i-1"))
		m.Recall(inWeb("i-1"))
		equal(t, []string{"1m1.005s register 1", "1m1.005s read"}, r.callsWithin(time.Minute))

		// The read after this write does not show it, so it may yet take effect.
		r.replies = append(r.replies, map[v1alpha1.Target]v1alpha1.Health{{ID: "i-0"}: v1alpha1.HealthHealthy})
		m.Deregister(inWeb("i-0"))
		r.callsWithin(100 * time.Millisecond)
		m.Deregister(inWeb("i-0"))
		m.Recall(inWeb("i-0"))
		equal(t, true, m.Reading(web).Pending[inWeb("i-0").Target])
	})
}
