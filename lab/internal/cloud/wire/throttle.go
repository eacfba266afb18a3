package wire

import (
	"strings"

	"golang.org/x/time/rate"

	"github.com/offramp-dev/offramp/lab/internal/cloud/model"
)

var errThrottled = refuse("Throttling", "Rate exceeded")

func throttleError(v version) *apiError {
	if v == ec2API {
		return refuse("RequestLimitExceeded", "Request limit exceeded.")
	}
	return errThrottled
}

// buckets are one API's request limits. Reads have a bucket too, but AWS gives
// two sizes for it, and neither is below the account's.
type buckets struct {
	account      *rate.Limiter
	registration *rate.Limiter
}

func newBuckets(unverified model.Unverified) map[version]buckets {
	all := map[version]buckets{}
	for v := range actions {
		all[v] = buckets{account: rate.NewLimiter(10, 40), registration: rate.NewLimiter(4, 20)}
	}
	if unverified.AutoScalingIsUnthrottled {
		all[autoScalingAPI].account.SetLimit(rate.Inf)
	}
	return all
}

func (s *Server) throttled(v version, action string) bool {
	b := s.buckets[v]
	if !b.account.AllowN(s.now, 1) {
		return true
	}
	registration := strings.HasPrefix(action, "Register") || strings.HasPrefix(action, "Deregister")
	return registration && !b.registration.AllowN(s.now, 1)
}
