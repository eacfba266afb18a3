package probe

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"time"
)

const (
	maxBackends = 1000
	// leastSilence is how long a backend must have had no connection to count as having left, if its
	// share does not ask for longer.
	leastSilence = 10 * time.Second
	// silentTurns is how many of its usual turns it must have missed. By chance, that happens once in 10^8.
	silentTurns = 20
)

// Backends follows which backend answers each new connection. It is safe for concurrent use.
type Backends struct {
	mu   sync.Mutex
	seen map[string]span
}

type span struct {
	first, last time.Time
	answers     int
}

// Add takes a request that has ended.
func (b *Backends) Add(r Result) {
	b.mu.Lock()
	defer b.mu.Unlock()
	s, known := b.seen[r.Backend]
	if r.Backend == "" || r.Reused || !known && len(b.seen) >= maxBackends {
		return
	}
	if b.seen == nil {
		b.seen = map[string]span{}
	}
	if !known {
		s.first = r.Began
	}
	if s.answers++; r.Began.After(s.last) {
		s.last = r.Began
	}
	b.seen[r.Backend] = s
}

// Lag is how long a backend that was deregistered went on getting new connections.
type Lag struct {
	Backend string  `json:"backend"`
	Seconds float64 `json:"lagSeconds"`
	// Settle is a value for --settle: the lag, a quarter more, and 2 s.
	Settle string `json:"settle"`
}

// Lag goes by the last backend to fall silent, of those that answered before the deregistration.
func (b *Backends) Lag(deregistered, end time.Time) (lag Lag, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var last time.Time
	for name, s := range b.seen {
		silence := max(leastSilence, silentTurns*s.last.Sub(s.first)/time.Duration(s.answers))
		if s.answers > 1 && s.first.Before(deregistered) && end.Sub(s.last) >= silence && s.last.After(last) {
			lag.Backend, last = name, s.last
		}
	}
	switch {
	case len(b.seen) == 0:
		return lag, errors.New("no response had that header; have each pod put its name in it")
	case last.IsZero():
		return lag, errors.New("no backend fell silent; deregister one that serves, and give a longer --after")
	}
	took := max(0, last.Sub(deregistered))
	lag.Seconds, lag.Settle = math.Round(took.Seconds()*10)/10, fmt.Sprintf("%.0fs", math.Ceil(took.Seconds()*1.25)+2)
	return lag, nil
}
