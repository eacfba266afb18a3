package api

import (
	"fmt"
	"net"
	"net/http"
	"strings"

	"golang.org/x/time/rate"
)

// The limits of one replica. They keep a flood from taking the time that the webhooks and the stop hook need.
const (
	requestsPerSecond, requestBurst = 50, 100
	// Scrapes have a limit of their own, so that a flood does not hide itself.
	scrapesPerSecond, scrapeBurst = 10, 20
)

type limiter struct{ requests, scrapes *rate.Limiter }

func newLimiter() limiter {
	return limiter{rate.NewLimiter(requestsPerSecond, requestBurst), rate.NewLimiter(scrapesPerSecond, scrapeBurst)}
}

// limit spares the probes: a replica that failed them would be taken from the webhooks' Service.
func (l limiter) limit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		bucket := l.requests
		if r.URL.Path == "/metrics" {
			bucket = l.scrapes
		}
		if r.URL.Path != "/healthz" && r.URL.Path != "/readyz" && !bucket.Allow() {
			w.Header().Set("Retry-After", "1")
			problem(w, http.StatusTooManyRequests, fmt.Sprintf("A replica answers %g such requests a second; try again.",
				bucket.Limit()))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// FromLocalhost reports whether a request came from offramp's own pod, as one through kubectl port-forward does.
// Other loopback addresses do not count: Istio's sidecar passes everyone's requests on from 127.0.0.6.
func FromLocalhost(r *http.Request) bool {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return host == "127.0.0.1" || host == "::1"
}

// authorize checks a token even where none is needed, so that one can be tried through a port-forward.
func authorize(from source, r *http.Request) (status int, err error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") {
		token = ""
	}
	if token == "" && FromLocalhost(r) {
		return http.StatusOK, nil
	}
	return from.Authorize(r.Context(), token)
}

// guard covers the routes that show the cluster. The page itself has nothing of it.
func guard(from source) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasPrefix(r.URL.Path, "/v1/") {
				next.ServeHTTP(w, r)
				return
			}
			switch status, err := authorize(from, r); {
			case err != nil:
				problem(w, http.StatusServiceUnavailable, "The token cannot be checked; try again.")
			case status == http.StatusOK:
				next.ServeHTTP(w, r)
			case status == http.StatusForbidden:
				problem(w, status, "The token's user may not list departures.offramp.dev.")
			default:
				w.Header().Set("WWW-Authenticate", "Bearer")
				problem(w, http.StatusUnauthorized,
					"Send a bearer token, such as one from kubectl create token, or use kubectl port-forward.")
			}
		})
	}
}
