package observe

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"
)

// A watcher that has lost the API server doubles its pauses, with jitter, up to a minute.
// It sits out two of them once the server is back: one to reconnect, and one to list again.
const (
	lagPerOutage = 6
	longestLag   = 2 * time.Minute
)

// Outages learns of the API server's outages from this replica's own requests.
type Outages struct {
	mu sync.Mutex
	// began is zero while the server answers.
	began, caughtUp time.Time
}

// CaughtUpAt is when the cluster's watchers, kube-proxy among them, should be current again. It is zero if there was no outage.
func (o *Outages) CaughtUpAt() time.Time {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.caughtUp
}

// Wrap returns a transport that tells o how each request went.
func (o *Outages) Wrap(next http.RoundTripper) http.RoundTripper {
	return outageTransport{next: next, outages: o}
}

func (o *Outages) record(answered bool, now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case answered:
		o.began = time.Time{}
	case o.began.IsZero():
		o.began = now
	default:
		if at := now.Add(min(lagPerOutage*now.Sub(o.began), longestLag)); at.After(o.caughtUp) {
			o.caughtUp = at
		}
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
