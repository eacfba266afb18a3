package wire

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/offramp-dev/offramp/lab/internal/cloud/model"
)

// Outage is a way in which the query APIs go wrong as a whole.
type Outage string

// The outages. None of them touches the balancers' traffic, or their owners' calls.
const (
	NoOutage Outage = "fine"
	// Errors answers 500, Hangs never answers, and Empty answers 200 with no body. None of them has any effect.
	Errors Outage = "errors"
	Hangs  Outage = "hangs"
	Empty  Outage = "empty"
	// Throttles refuses every other call, as when someone else uses up the account's limit.
	Throttles Outage = "throttles"
	// DeniesWrites refuses all but the reads, as a service control policy might.
	DeniesWrites Outage = "denies-writes"
	// StaleReads answers every other read of a balancer's health from at least staleness ago.
	StaleReads Outage = "stale-reads"
	// ExpiredToken refuses every call, the queue's too, as when the credentials have run out and cannot be renewed.
	ExpiredToken Outage = "expired-token"
	// ExpiresAtWrite is ExpiredToken from the next write on, until the credentials are renewed.
	ExpiresAtWrite Outage = "expires-at-write"
)

// Outages lists them.
var Outages = []Outage{NoOutage, Errors, Hangs, Empty, Throttles, DeniesWrites, StaleReads, ExpiredToken, ExpiresAtWrite}

const (
	staleness = 3 * time.Second
	renewal   = 2 * time.Second
)

// Call is one call of the query APIs that was not an owner's.
type Call struct {
	Action string
	At     time.Time
	// Balancing is set for the two load balancer APIs. Throttled is set if the account's own limit refused it.
	Balancing, Throttled bool
}

type pastReply struct {
	at    time.Time
	reply result
}

// SetOutage replaces the present one.
func (s *Server) SetOutage(outage Outage) {
	defer s.lock()()
	s.outage, s.pastReplies, s.renewedAt = outage, map[string][]pastReply{}, time.Time{}
}

// CallsSince returns them in order.
func (s *Server) CallsSince(since time.Time) []Call {
	defer s.lock()()
	first, _ := slices.BinarySearchFunc(s.history, since, func(call Call, at time.Time) int { return call.At.Compare(at) })
	return slices.Clone(s.history[first:])
}

// expired needs the lock.
func (s *Server) expired(v version, action string) *apiError {
	if s.outage == ExpiresAtWrite && v != sqsAPI && !strings.HasPrefix(action, "Describe") {
		s.outage, s.renewedAt = NoOutage, s.now.Add(renewal)
	}
	switch {
	case s.outage != ExpiredToken && !s.now.Before(s.renewedAt):
		return nil
	case v == ec2API:
		return refuse("RequestExpired", "Request has expired.")
	}
	return refuse("ExpiredToken", "The security token included in the request is expired")
}

// outageFailure needs the lock.
func (s *Server) outageFailure(action string) *apiError {
	switch {
	case s.outage == Errors:
		return refuse("InternalFailure", "The request processing has failed because of an unknown error, exception or failure.")
	case s.outage == Throttles && s.calls[action]%2 == 0:
		return errThrottled
	case s.outage == DeniesWrites && !strings.HasPrefix(action, "Describe"):
		return refuse("AccessDenied", "User: arn:aws:iam::%s:user/lab is not authorized to perform: %s with an explicit deny in a service control policy", model.AccountID, action)
	}
	return nil
}

// swallow reports whether the call gets no proper answer.
func (s *Server) swallow(r *http.Request) bool {
	unlock := s.lock()
	outage := s.outage
	unlock()
	if outage == Hangs {
		<-r.Context().Done()
	}
	return outage == Hangs || outage == Empty
}

// stale keeps each reply, and may give an older one in its place.
func (s *Server) stale(action string, q query, reply result) result {
	defer s.lock()()
	if s.outage != StaleReads || action != "DescribeInstanceHealth" && action != "DescribeTargetHealth" {
		return reply
	}
	key := q.Encode()
	past := append(s.pastReplies[key], pastReply{s.now, reply})
	s.pastReplies[key] = past
	for _, old := range slices.Backward(past) {
		if len(past)%2 == 0 && s.now.Sub(old.at) >= staleness {
			return old.reply
		}
	}
	return reply
}
