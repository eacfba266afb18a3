package balancer

import (
	"hash/crc32"
	"time"
)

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

// At the default intervals, these keep the calls for any number of idle target groups with ip targets below one a
// second. A lookup takes two calls. No decision rests on an idle read of such a group.
const groupsPerRead, groupsPerLookup = 12, 50

// nextTurn is when a target group is next asked about, where only so many are in each interval. Each has a time of its
// own in the round, so that they do not all come due together.
func nextTurn(id string, last time.Time, interval time.Duration, groups, perInterval int) time.Time {
	if groups <= perInterval {
		return last.Add(interval)
	}
	round := interval * time.Duration(groups) / time.Duration(perInterval)
	offset := round / (1 << 16) * time.Duration(crc32.ChecksumIEEE([]byte(id))>>16)
	return last.Add(-offset).Truncate(round).Add(round + offset)
}
