package lb

import (
	"time"

	"github.com/offramp-dev/offramp/internal/core/model"
)

// batchWindow lets writes that are queued together share a call.
const batchWindow = 5 * time.Millisecond

// gathering says when a watcher's queued writes go out.
type gathering struct {
	// Each new write puts off sendAt, but not past sendBy.
	sendAt, sendBy time.Time
	// readGap is kept between reads meanwhile, so that the budget is there for the writes. Zero allows none.
	readGap time.Duration
}

func (g *gathering) add(now time.Time, p model.BatchWindow) {
	if by := now.Add(max(p.Longest, batchWindow)); g.sendBy.IsZero() || by.Before(g.sendBy) {
		g.sendBy, g.readGap = by, p.Longest/2
	}
	g.sendAt = now.Add(min(max(p.Lull, batchWindow), g.sendBy.Sub(now)))
}

// next is when the writes go out, or a read goes ahead of them.
func (g *gathering) next(lastRead, readDue time.Time) time.Time {
	if g.readGap == 0 || readDue.IsZero() {
		return g.sendAt
	}
	if spaced := lastRead.Add(g.readGap); spaced.After(readDue) {
		readDue = spaced
	}
	if readDue.Before(g.sendAt) {
		return readDue
	}
	return g.sendAt
}
