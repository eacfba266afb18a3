package metrics

// Request is a kind of request that a webhook looks at.
type Request string

// The kinds of request. A creation is that of an ingress pod, which is to get its stop hook.
const (
	Eviction Request = "eviction"
	Deletion Request = "deletion"
	Cordon   Request = "cordon"
	Creation Request = "creation"
)

// Lapse is why a request passed unchecked.
type Lapse string

// The lapses. Down is found out afterwards.
const (
	Fault    Lapse = "Fault"
	NoLeader Lapse = "NoLeader"
	Down     Lapse = "Down"
)

// Unchecked counts a request that passed, though it may have had to be held.
func (m *Metrics) Unchecked(request Request, lapse Lapse) {
	m.unchecked.WithLabelValues(string(request), string(lapse)).Inc()
}

func (m *Metrics) startUncheckedAtZero() {
	for _, request := range []Request{Eviction, Deletion, Cordon, Creation} {
		for _, lapse := range []Lapse{Fault, NoLeader, Down} {
			m.unchecked.WithLabelValues(string(request), string(lapse))
		}
	}
}
