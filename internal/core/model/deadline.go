package model

import "time"

// TimeToSpare is kept in hand, on top of a balancer's own wait, by whatever gives way before a deadline.
const TimeToSpare = 30 * time.Second

// NodeDeadline is the end of a node that offramp drains, where that cannot be put off. What runs there then is killed.
type NodeDeadline struct {
	// At is zero for a node with no such end. Since is when it became known.
	At, Since time.Time
	// Hard is set if AWS takes the instance. Otherwise our own lifecycle hook lets it go.
	Hard bool
}

// NodeDeadline takes a hard deadline from the Node alone, so that nobody can set one by writing a Departure.
func (v *View) NodeDeadline() NodeDeadline {
	d := v.RemovalOf(v.Node.UID)
	if d == nil || !Evicts(d) {
		return NodeDeadline{}
	}
	var end NodeDeadline
	for _, cause := range Causes(d) {
		if ByOfframp(cause) {
			end.Since = Latest(end.Since, cause.Since.Time)
		}
	}
	if hook := d.Status.Hook; hook != nil && hook.CompletedAt == nil {
		end.At = Deadline(d)
	}
	if hard := v.Node.HardDeadline; !hard.IsZero() && (end.At.IsZero() || !hard.After(end.At)) {
		end.At, end.Hard = hard, true
	}
	return end
}

// Before returns the time that leaves so long until the end, but no more than a share of all the time that there was.
func (d NodeDeadline) Before(wanted time.Duration, parts int) time.Time {
	if d.At.IsZero() {
		return time.Time{}
	}
	return d.At.Add(-min(wanted, max(0, d.At.Sub(d.Since))/time.Duration(parts)))
}

// StopBy is when a balancer's backend on the node has to stop, quiet or not. Most of the time goes to settle.
func (v *View) StopBy() time.Time {
	return v.NodeDeadline().Before(v.Settings.StopHook.ExitAllowance, 4)
}
