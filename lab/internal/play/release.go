package play

import (
	"errors"
	"fmt"
	"time"

	"github.com/offramp-dev/offramp/lab/internal/scenario"
)

// Release is how soon the first drain that completed did so, in seconds from its start.
type Release struct {
	// LastConnectionEnded is that of the balancers' connections to its node or the node's pods.
	LastConnectionEnded float64 `json:"lastConnectionEnded"`
	ReleasedAt          float64 `json:"releasedAt"`
}

// Ratio is 1 for a drain that returned with the last connection.
func (r Release) Ratio() float64 { return r.ReleasedAt / r.LastConnectionEnded }

type completedDrain struct {
	instance        string
	began, returned time.Time
}

func (p *Play) noteDrain(node string, began time.Time) {
	if drain := (&completedDrain{p.InstanceID(node), began, time.Now()}); p.firstDrain.CompareAndSwap(nil, drain) {
		p.Cloud.MarkReleased(drain.instance)
	}
}

// release is nil unless a drain has completed.
func (p *Play) release() *Release {
	drain := p.firstDrain.Load()
	if drain == nil {
		return nil
	}
	since := func(at time.Time) float64 { return max(0, at.Sub(drain.began)).Round(100 * time.Millisecond).Seconds() }
	return &Release{LastConnectionEnded: since(p.Cloud.LastFlowEnded(drain.instance)), ReleasedAt: since(drain.returned)}
}

func (p *Play) checkRelease(e *scenario.Expectation) error {
	switch release := p.release(); {
	case e.ReleaseRatio == 0:
	case release == nil:
		return errors.New("no drain has completed")
	case release.Ratio() > e.ReleaseRatio:
		return fmt.Errorf("the drain returned after %g s, and the last connection had ended after %g s", release.ReleasedAt, release.LastConnectionEnded)
	}
	return nil
}
