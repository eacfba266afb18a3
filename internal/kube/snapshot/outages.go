package snapshot

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/offramp-dev/offramp/internal/core/model"
)

// shortestOutage leaves out the burst of failures when one of several servers goes away.
const shortestOutage = time.Second

// Outages learns of the API server's outages from this replica's own requests.
type Outages struct {
	mu sync.Mutex
	// failingSince is zero while the server answers.
	failingSince time.Time
	latest       model.Outage
}

// Latest is zero if there was none. One that goes on ends at its last failed request.
func (o *Outages) Latest() model.Outage {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.latest
}

// Wrap returns a transport that tells o how each request went.
func (o *Outages) Wrap(next http.RoundTripper) http.RoundTripper {
	return outageTransport{next: next, outages: o}
}

func (o *Outages) record(answered bool, now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.failingSince.IsZero():
		if !answered {
			o.failingSince = now
		}
	case o.latest.Began.Equal(o.failingSince):
		o.latest.Ended = now
	case !answered && now.Sub(o.failingSince) >= shortestOutage:
		o.latest = model.Outage{Began: o.failingSince, Ended: now, PreviousEnded: o.latest.Ended}
	}
	if answered {
		o.failingSince = time.Time{}
	}
}

type outageTransport struct {
	next    http.RoundTripper
	outages *Outages
}

func (t outageTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if !errors.Is(request.Context().Err(), context.Canceled) {
		t.outages.record(err == nil, time.Now())
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the connections beneath.
func (t outageTransport) WrappedRoundTripper() http.RoundTripper { return t.next }
