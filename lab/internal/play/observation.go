package play

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/traffic"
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

// checkArrivals holds a witness's count to the lab's own.
func (p *Play) checkArrivals(s snapshot, e *scenario.Expectation) error {
	if e.ArrivalsWithin == 0 {
		return nil
	}
	reported, failed := 0, count(p.Traffic.Drops(), func(drop traffic.Drop) bool { return drop.Unanswered })
	for _, d := range s.departures {
		arrived, _ := d.Status.ArrivedAfterStop()
		reported += arrived
	}
	sentence := fmt.Sprintf("offramp reports %d connections after the stop, and %d new ones failed", reported, failed)
	if failed == 0 || math.Abs(float64(reported-failed)) > e.ArrivalsWithin*float64(failed) {
		return errors.New(sentence)
	}
	p.Tell("%s.", sentence)
	return nil
}
