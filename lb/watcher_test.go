package lb

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

var web = v1alpha1.BalancerRef{Kind: v1alpha1.KindCLB, ID: "web"}

func inWeb(id string) v1alpha1.TargetRef {
	return v1alpha1.TargetRef{Balancer: web, Target: v1alpha1.Target{ID: id}}
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

// recorder is a balancer that notes when each call came, on synctest's clock.
// Like a Classic one, it ignores the registration of a draining target.
type recorder struct {
	start time.Time

	mu      sync.Mutex
	members map[v1alpha1.Target]v1alpha1.Health
	readErr error
	// replies are given, one to a read, before members is. A nil one is a failure.
	replies []map[v1alpha1.Target]v1alpha1.Health
	calls   []string
}

func watch(t *testing.T, members map[string]v1alpha1.Health) (*Monitor, *recorder) {
	r := &recorder{start: time.Now(), members: map[v1alpha1.Target]v1alpha1.Health{}}
	for id, health := range members {
		r.set(id, health)
	}
	return newMonitor(t.Context(), func(v1alpha1.BalancerKind) driver { return r }, newCallLimiter(Budget{CallsPerSecond: 1e9, Burst: 1e9})), r
}

func (r *recorder) set(id string, health v1alpha1.Health) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.members[v1alpha1.Target{ID: id}] = health
}

func (r *recorder) failReads(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.readErr = err
}

// callsWithin lets time pass, and returns the calls since it was last asked.
func (r *recorder) callsWithin(d time.Duration) []string {
	time.Sleep(d)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	calls := r.calls
	r.calls = nil
	return calls
}

func (r *recorder) note(call string) {
	r.calls = append(r.calls, fmt.Sprintf("%s %s", time.Since(r.start), call))
}

func (r *recorder) health(context.Context, string) (map[v1alpha1.Target]v1alpha1.Health, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.note("read")
	if r.readErr != nil {
		return nil, r.readErr
	}
	if len(r.replies) > 0 {
		reply := r.replies[0]
		if r.replies = r.replies[1:]; reply == nil {
			return nil, errors.New("throttled")
		}
		return reply, nil
	}
	return maps.Clone(r.members), nil
}

func (r *recorder) register(_ context.Context, _ string, targets []v1alpha1.Target) error {
	return r.write("register", targets, v1alpha1.HealthInitial)
}

func (r *recorder) deregister(_ context.Context, _ string, targets []v1alpha1.Target) error {
	return r.write("deregister", targets, v1alpha1.HealthDraining)
}

func (r *recorder) write(call string, targets []v1alpha1.Target, health v1alpha1.Health) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.note(fmt.Sprintf("%s %d", call, len(targets)))
	for _, target := range targets {
		if r.members[target] != v1alpha1.HealthDraining {
			r.members[target] = health
		}
	}
	return nil
}

func TestReadsComeOnlyWhenAskedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, r := watch(t, nil)
		m.Reading(web)
		equal(t, nil, r.callsWithin(time.Minute))
		m.ReadAt(web, time.Now().Add(9*time.Second))
		m.ReadAt(web, time.Now().Add(5*time.Second))
		m.ReadAt(web, time.Now().Add(7*time.Second))
		equal(t, []string{"1m5s read"}, r.callsWithin(time.Minute))
		m.ReadAt(web, m.Reading(web).At)
		equal(t, nil, r.callsWithin(time.Minute))
	})
}

func TestWritesAreBatchedAndCapacityGoesInFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, r := watch(t, nil)
		for n := range 151 {
			m.Deregister(inWeb(fmt.Sprint("i-", n)))
		}
		m.Register(inWeb("i-0"))
		equal(t, 151, len(m.Reading(web).Pending))
		equal(t, []string{"5ms register 1", "5ms deregister 100", "5ms deregister 50", "5ms read"}, r.callsWithin(time.Minute))
		equal(t, 0, len(m.Reading(web).Pending))
		equal(t, v1alpha1.HealthInitial, m.Reading(web).Member(inWeb("i-0").Target).Health)
	})
}

func TestFailedReadsBackOffAndKeepAWritePending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, r := watch(t, nil)
		r.failReads(errors.New("throttled"))
		m.Deregister(inWeb("i-a"))
		equal(t, []string{
			"5ms deregister 1", "5ms read", "505ms read", "1.505s read", "3.505s read", "7.505s read", "15.505s read", "23.505s read",
		}, r.callsWithin(30*time.Second))
		equal(t, true, m.Reading(web).Pending[inWeb("i-a").Target])
		r.failReads(nil)
		equal(t, []string{"31.505s read"}, r.callsWithin(time.Minute))
		equal(t, 0, len(m.Reading(web).Pending))
	})
}

func TestAWriteWithNoEffectHoldsUpOnlyItsOwnRepeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, r := watch(t, map[string]v1alpha1.Health{"i-a": v1alpha1.HealthDraining, "i-b": v1alpha1.HealthHealthy})
		m.Subscribe(func(v1alpha1.BalancerRef) { m.Register(inWeb("i-a")) })
		m.Register(inWeb("i-a"))
		writes := slices.DeleteFunc(r.callsWithin(10*time.Second), func(call string) bool { return call[len(call)-4:] == "read" })
		equal(t, []string{"5ms register 1", "505ms register 1", "1.505s register 1", "3.505s register 1", "7.505s register 1"}, writes)

		m.Deregister(inWeb("i-b"))
		equal(t, []string{"10.005s deregister 1", "10.005s read"}, r.callsWithin(time.Second))
		m.ReadAt(web, time.Now())
		equal(t, []string{"11s read"}, r.callsWithin(time.Second))
		equal(t, []string{"15.505s register 1", "15.505s read"}, r.callsWithin(4*time.Second))
	})
}

func TestAWriteThatTakesEffectLateIsNotRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, r := watch(t, map[string]v1alpha1.Health{"i-a": v1alpha1.HealthDraining})
		m.Register(inWeb("i-a"))
		r.callsWithin(100 * time.Millisecond)
		m.Register(inWeb("i-a"))
		r.set("i-a", v1alpha1.HealthInitial)
		m.ReadAt(web, time.Now())
		equal(t, []string{"100ms read"}, r.callsWithin(time.Minute))
		equal(t, 0, len(m.Reading(web).Pending))
	})
}

func TestATargetThatDrainsAgainAfterGoingIsReadTwice(t *testing.T) {
	type reply = map[v1alpha1.Target]v1alpha1.Health
	target := inWeb("i-a").Target
	gone, draining, healthy := reply{}, reply{target: v1alpha1.HealthDraining}, reply{target: v1alpha1.HealthHealthy}
	for name, test := range map[string]struct {
		replies   []reply
		want      v1alpha1.Health
		leftAgain bool
	}{
		"one stale reply changes nothing":        {[]reply{draining, gone}, v1alpha1.HealthGone, false},
		"two that agree are believed":            {[]reply{draining, draining}, v1alpha1.HealthDraining, true},
		"so is the first, if the second fails":   {[]reply{draining, nil}, v1alpha1.HealthDraining, true},
		"one that is registered needs no second": {[]reply{healthy}, v1alpha1.HealthHealthy, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m, r := watch(t, nil)
				r.replies = slices.Concat([]reply{healthy, draining, gone}, test.replies)
				for range 3 {
					m.ReadAt(web, time.Now())
					equal(t, 1, len(r.callsWithin(time.Second)))
				}
				left := m.Reading(web).Member(target).LeftAt

				m.ReadAt(web, time.Now())
				equal(t, len(test.replies), len(r.callsWithin(time.Minute)))
				equal(t, test.want, m.Reading(web).Member(target).Health)
				equal(t, test.leftAgain, m.Reading(web).Member(target).LeftAt.After(left))
			})
		})
	}
}

func TestAWatcherThatNobodyAsksAboutIsStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, r := watch(t, nil)
		r.failReads(errors.New("denied"))
		m.ReadAt(web, time.Now())
		r.callsWithin(memory + time.Second)
		m.Reading(v1alpha1.BalancerRef{Kind: v1alpha1.KindCLB, ID: "other"})
		equal(t, nil, r.callsWithin(time.Minute))
	})
}
