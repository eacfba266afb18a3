package model

// Attributes are those of a balancer that only its correction needs. Each kind has its own part.
type Attributes struct {
	Classic ClassicAttributes
	Group   GroupAttributes
}

// ClassicAttributes are those, beside cross-zone balancing and draining, that the cloud controller overwrites.
type ClassicAttributes struct {
	IdleSeconds int32
	// AccessLog is zero where that is off.
	AccessLog AccessLog
}

// AccessLog is where a Classic balancer writes one, and how often.
type AccessLog struct {
	Bucket, Prefix string
	Minutes        int32
}

// GroupAttributes are a target group's.
type GroupAttributes struct {
	// TCP is set for the protocols TCP and TLS. No other has an Unhealthy to choose.
	TCP       bool
	Unhealthy Unhealthy
}

// Unhealthy is what an NLB does with the open connections of a target that fails its check.
type Unhealthy struct {
	// Terminates resets them at once. Otherwise they end after IntervalSeconds.
	Terminates      bool
	IntervalSeconds int32
}

// Resets reports whether the connections end at once.
func (u Unhealthy) Resets() bool { return u.Terminates || u.IntervalSeconds == 0 }
