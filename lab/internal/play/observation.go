package play

import (
	"errors"
	"fmt"
	"time"

	"github.com/offramp-dev/offramp/lab/internal/scenario"
)

// checkObservation has what observe mode is held to.
func (p *Play) checkObservation(s snapshot, e *scenario.Expectation) (err error) {
	if e.ObjectWrites != nil {
		writes, readErr := p.ObjectWrites()
		err = errors.Join(readErr, inRange("writes to Nodes and Pods", e.ObjectWrites, writes))
	}
	if e.ExposureWithin == 0 {
		return err
	}
	var reported time.Duration
	for _, d := range s.departures {
		if d.Status.Exposure != nil {
			reported += time.Duration(d.Status.Exposure.Seconds) * time.Second
		}
	}
	from, to := p.Traffic.Outage()
	p.Log.Info("Exposure", "reported", reported, "seen", to.Sub(from))
	if from.IsZero() || reported == 0 || (reported-to.Sub(from)).Abs() > e.ExposureWithin {
		return errors.Join(err, fmt.Errorf("offramp reports an exposure of %s, and requests were dropped for %s", reported, to.Sub(from).Round(time.Millisecond)))
	}
	if err == nil {
		p.Tell("offramp reports an exposure of %s, and requests were dropped for %s.", reported, to.Sub(from).Round(time.Millisecond))
	}
	return err
}
