package webhook

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/request"
)

// memory has what this replica knows and its cache may not show yet.
type memory struct {
	mu sync.Mutex
	// seen and victims are by the subject's UID.
	seen    map[types.UID]sighting
	victims map[types.UID]victim
	// overlapping has when a controller was last found to keep a pod serving while it replaces another.
	overlapping map[types.UID]time.Time
}

// sighting is a departure as the API server last gave it.
type sighting struct {
	departure *v1alpha1.Departure
	at        time.Time
}

// victim is a pod that has been latched, and whose departure is being written.
type victim struct {
	departure v1alpha1.Departure
	// settled is when that ended, or zero.
	settled time.Time
}

func (m *memory) remember(d *v1alpha1.Departure) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.seen == nil {
		m.seen = map[types.UID]sighting{}
	}
	maps.DeleteFunc(m.seen, func(_ types.UID, s sighting) bool { return time.Since(s.at) > errandLimit })
	if known := m.seen[d.Spec.Subject.UID].departure; known == nil || !newer(known, d) {
		m.seen[d.Spec.Subject.UID] = sighting{d, time.Now()}
	}
}

// ahead returns the subject's remembered departure, unless the cache has caught up with it.
func (m *memory) ahead(ctx context.Context, cache client.Reader, subject types.UID) *v1alpha1.Departure {
	m.mu.Lock()
	last := m.seen[subject]
	m.mu.Unlock()
	if time.Since(last.at) > errandLimit {
		return nil
	}
	cached := &v1alpha1.Departure{}
	if cache.Get(ctx, client.ObjectKeyFromObject(last.departure), cached) == nil && !newer(last.departure, cached) {
		return nil
	}
	return last.departure
}

func newer(a, b *v1alpha1.Departure) bool {
	order, err := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion)
	return err == nil && order > 0
}

// latch counts the victims that the snapshot's departures, listed after its Now, may lack.
// Call settle after an open answer.
func (m *memory) latch(snap model.Snapshot, pod request.Subject, cause v1alpha1.Cause, mustGo int) gate.Answer {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.victims == nil {
		m.victims = map[types.UID]victim{}
	}
	maps.DeleteFunc(m.victims, func(_ types.UID, v victim) bool {
		return !v.settled.IsZero() && time.Since(v.settled) > errandLimit
	})
	snap.Departures = slices.Clone(snap.Departures)
	for uid, v := range m.victims {
		listed := slices.ContainsFunc(snap.Departures, func(d v1alpha1.Departure) bool {
			return d.Spec.Subject.UID == uid && d.Cause(cause.Type) != nil
		})
		if !listed && (v.settled.IsZero() || v.settled.After(snap.Now)) {
			snap.Departures = append(snap.Departures, v.departure)
		}
	}
	answer := gate.Latch(&snap, pod.UID, cause.Controller, mustGo)
	if answer.Open {
		m.victims[pod.UID] = victim{
			departure: v1alpha1.Departure{Spec: v1alpha1.DepartureSpec{Subject: pod.Subject, Causes: []v1alpha1.Cause{cause}}},
		}
	}
	return answer
}

func (m *memory) settle(pod types.UID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	v := m.victims[pod]
	v.settled = time.Now()
	m.victims[pod] = v
}

// overlapKept lets the pods of one rollout share a look at their controller.
const overlapKept = 30 * time.Second

func (m *memory) overlaps(controller types.UID) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return time.Since(m.overlapping[controller]) < overlapKept
}

func (m *memory) noteOverlap(controller types.UID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.overlapping == nil {
		m.overlapping = map[types.UID]time.Time{}
	}
	maps.DeleteFunc(m.overlapping, func(_ types.UID, at time.Time) bool { return time.Since(at) >= overlapKept })
	m.overlapping[controller] = time.Now()
}
