package controlplane

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheProxySlowsCallsButNotWatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Proxy
		for _, test := range []struct {
			path        string
			delay, want time.Duration
		}{
			{"/api/v1/pods", 3 * time.Second, 3 * time.Second},
			{"/api/v1/pods?watch=true", 3 * time.Second, 0},
			{"/api/v1/pods", 0, 0},
		} {
			p.SlowCalls(test.delay)
			began, answer := time.Now(), httptest.NewRecorder()
			p.delaying(http.NotFoundHandler()).ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, test.path, nil))
			if took := time.Since(began); took != test.want || answer.Code != http.StatusNotFound {
				t.Errorf("%s with a delay of %s gave %d after %s", test.path, test.delay, answer.Code, took)
			}
		}
	})
}
