package balancer

import "time"

// manyTargets is the size from which a balancer's reads and status writes are most of what it costs.
const manyTargets = 300

// readInterval keeps the cost at rest from growing with a balancer's size: the SDK takes some 20 ms to
// decode a thousand targets. A claim asks for its own read, but putting a cordon back relies on these.
func readInterval(idle time.Duration, targets, departures int) time.Duration {
	if departures > 0 || targets <= manyTargets {
		return idle
	}
	return idle * time.Duration(targets) / manyTargets
}

// storeDelay lets one write of a large balancer's members answer several reads. Each
// takes the API server as long as a dozen writes of a Departure, on which someone waits.
func storeDelay(idle time.Duration, targets int) time.Duration {
	if targets <= manyTargets {
		return 0
	}
	return idle / 2
}
