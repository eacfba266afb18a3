// Package history decides which finished departures are kept, and sums up those that are not.
package history

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/settings"
)

// Key names a History.
type Key struct{ Namespace, Workload string }

// KeyOf is for a pod's departure. Pods with no workload share one, or each would leave a History of its own.
func KeyOf(d *v1alpha1.Departure) Key {
	if strings.HasPrefix(d.Status.Workload, "pod/") {
		return Key{Namespace: d.Spec.Subject.Namespace}
	}
	return Key{d.Spec.Subject.Namespace, d.Status.Workload}
}

// Name is that of the object.
func (k Key) Name() string {
	sum := sha256.Sum256([]byte(k.Workload))
	return fmt.Sprintf("%s.%x", k.Namespace, sum[:8])
}

// Pruning is what is to go. Each list has the oldest first.
type Pruning struct {
	Delete []*v1alpha1.Departure
	// SumUp are deleted once their History has them.
	SumUp map[Key][]*v1alpha1.Departure
	// Next is when another will be too old.
	Next time.Time
}

// Prune counts nodes and pods apart, so that rollouts do not crowd drains out.
func Prune(all []v1alpha1.Departure, limits settings.History, now time.Time) (p Pruning) {
	var nodes, pods []*v1alpha1.Departure
	for _, d := range oldestFirst(all) {
		expiry := d.Status.FinishedAt.Add(limits.MaxAge)
		switch {
		case model.Reached(expiry, now):
			p.Delete = append(p.Delete, d)
			continue
		case model.IsNode(d):
			nodes = append(nodes, d)
		default:
			pods = append(pods, d)
		}
		p.Next = model.Earliest(p.Next, expiry)
	}
	p.Delete = append(p.Delete, nodes[:max(0, len(nodes)-limits.MaxCount)]...)
	if len(pods) <= limits.MaxCount {
		return p
	}
	// A quarter goes at once, so that a History is written once for a rollout, and not for each pod.
	through := pods[len(pods)-1-limits.MaxCount*3/4].Status.FinishedAt
	p.SumUp = map[Key][]*v1alpha1.Departure{}
	for _, d := range pods {
		if !through.Before(d.Status.FinishedAt) {
			p.SumUp[KeyOf(d)] = append(p.SumUp[KeyOf(d)], d)
		}
	}
	return p
}

func oldestFirst(all []v1alpha1.Departure) (finished []*v1alpha1.Departure) {
	for i := range all {
		if d := &all[i]; d.Finished() && d.Status.FinishedAt != nil && d.DeletionTimestamp == nil {
			finished = append(finished, d)
		}
	}
	slices.SortFunc(finished, func(a, b *v1alpha1.Departure) int {
		return a.Status.FinishedAt.Compare(b.Status.FinishedAt.Time)
	})
	return finished
}
