package observe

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

func TestWatchersAreGivenTimeByTheLengthOfAnOutage(t *testing.T) {
	// Each character is a request, a second after the last: answered (.), failed (x), or given up by its caller (c).
	for requests, want := range map[string]time.Duration{
		"...":                             0,
		".x":                              0,
		"x.x.x":                           0,
		"ccc":                             0,
		".xxx":                            12 * time.Second,
		"xxx..":                           10 * time.Second,
		"xxxx.xx":                         15 * time.Second,
		"xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx": 2 * time.Minute,
	} {
		synctest.Test(t, func(t *testing.T) {
			var outages Outages
			for _, fate := range requests {
				time.Sleep(time.Second)
				ctx, cancel := context.WithCancel(t.Context())
				if fate == 'c' {
					cancel()
				}
				response, err := outages.Wrap(apiServer(fate == '.')).RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
				if cancel(); err == nil {
					_ = response.Body.Close()
				}
			}
			if got := max(time.Until(outages.CaughtUpAt()), 0); got != want {
				t.Errorf("after %s the watchers get %s, want %s", requests, got, want)
			}
		})
	}
}
