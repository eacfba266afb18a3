package cloud

import (
	"net/http"
	"slices"
	"strings"
	"time"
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
func (c *Cloud) SetOutage(outage Outage) {
	defer c.lock()()
	c.outage, c.pastReplies, c.renewedAt = outage, map[string][]pastReply{}, time.Time{}
}

// CallsSince returns them in order.
func (c *Cloud) CallsSince(since time.Time) []Call {
	defer c.lock()()
	first, _ := slices.BinarySearchFunc(c.history, since, func(call Call, at time.Time) int { return call.At.Compare(at) })
	return slices.Clone(c.history[first:])
}

// expired needs the lock.
func (c *Cloud) expired(v version, action string) *apiError {
	if c.outage == ExpiresAtWrite && v != sqsAPI && !strings.HasPrefix(action, "Describe") {
		c.outage, c.renewedAt = NoOutage, c.now.Add(renewal)
	}
	switch {
	case c.outage != ExpiredToken && !c.now.Before(c.renewedAt):
		return nil
	case v == ec2API:
		return refuse("RequestExpired", "Request has expired.")
	}
	return refuse("ExpiredToken", "The security token included in the request is expired")
}

// outageFailure needs the lock.
func (c *Cloud) outageFailure(action string) *apiError {
	switch {
	case c.outage == Errors:
		return refuse("InternalFailure", "The request processing has failed because of an unknown error, exception or failure.")
	case c.outage == Throttles && c.calls[action]%2 == 0:
		return errThrottled
	case c.outage == DeniesWrites && !strings.HasPrefix(action, "Describe"):
		return refuse("AccessDenied", "User: arn:aws:iam::%s:user/lab is not authorized to perform: %s with an explicit deny in a service control policy", accountID, action)
	}
	return nil
}

// swallow reports whether the call gets no proper answer.
func (c *Cloud) swallow(r *http.Request) bool {
	unlock := c.lock()
	outage := c.outage
	unlock()
	if outage == Hangs {
		<-r.Context().Done()
	}
	return outage == Hangs || outage == Empty
}

// stale keeps each reply, and may give an older one in its place.
func (c *Cloud) stale(action string, q query, reply result) result {
	defer c.lock()()
	if c.outage != StaleReads || action != "DescribeInstanceHealth" && action != "DescribeTargetHealth" {
		return reply
	}
	key := q.Encode()
	past := append(c.pastReplies[key], pastReply{c.now, reply})
	c.pastReplies[key] = past
	for _, old := range slices.Backward(past) {
		if len(past)%2 == 0 && c.now.Sub(old.at) >= staleness {
			return old.reply
		}
	}
	return reply
}
