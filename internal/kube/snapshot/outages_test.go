package snapshot

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

type apiServer bool

func (up apiServer) RoundTrip(*http.Request) (*http.Response, error) {
	if !up {
		return nil, errors.New("connection refused")
	}
	return &http.Response{Body: http.NoBody}, nil
}

func TestAnOutageRunsFromTheFirstFailureToTheNextAnswer(t *testing.T) {
	const tick = 600 * time.Millisecond
	// Each character is a request, a tick after the last: answered (.), failed (x), or given up by its caller (c).
	// The times count ticks, from 1. Zero is none.
	for requests, want := range map[string]struct{ began, ended, previousEnded time.Duration }{
		"...":        {},
		".x":         {},
		"xx.xx.x":    {},
		"cccc":       {},
		".xxx":       {2, 4, 0},
		"xxxx...":    {1, 5, 0},
		"xxx..x.":    {1, 4, 0},
		"xxx..xxxx.": {6, 10, 4},
	} {
		synctest.Test(t, func(t *testing.T) {
			var outages Outages
			start := time.Now()
			for _, fate := range requests {
				time.Sleep(tick)
				ctx, cancel := context.WithCancel(t.Context())
				if fate == 'c' {
					cancel()
				}
				response, err := outages.Wrap(apiServer(fate == '.')).RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
				if cancel(); err == nil {
					_ = response.Body.Close()
				}
			}
			ticks := func(at time.Time) time.Duration { return max(at.Sub(start), 0) / tick }
			if got := outages.Latest(); ticks(got.Began) != want.began || ticks(got.Ended) != want.ended || ticks(got.PreviousEnded) != want.previousEnded {
				t.Errorf("after %s the outage is from %d to %d, and the one before ended at %d; want %d", requests, ticks(got.Began), ticks(got.Ended), ticks(got.PreviousEnded), want)
			}
		})
	}
}
