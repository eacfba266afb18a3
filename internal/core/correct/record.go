package correct

import (
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Record is what offramp has changed on one balancer. It is stored before the write.
type Record struct {
	Balancer v1alpha1.BalancerRef `json:"balancer"`
	Source   v1alpha1.Source      `json:"source"`
	Service  v1alpha1.ServiceRef  `json:"service"`
	Changes  []v1alpha1.Change    `json:"changes"`
	// Writes counts those that are known to have succeeded, and WrittenAt is the time of the latest.
	Writes    int       `json:"writes,omitempty"`
	WrittenAt time.Time `json:"writtenAt,omitzero"`
}

// Recorded returns the record that has to be stored before a write. A key keeps the value from before its first change.
func (b Balancer) Recorded(changes []v1alpha1.Change) Record {
	record := Record{Balancer: b.BalancerRef, Source: b.Source, Service: b.Service}
	if b.Record != nil {
		record.Writes, record.WrittenAt, record.Changes = b.Record.Writes, b.Record.WrittenAt, slices.Clone(b.Record.Changes)
	}
	for _, change := range changes {
		if _, known := record.change(change.Key); !known {
			record.Changes = append(record.Changes, change)
		}
	}
	return record
}

func (r Record) change(key string) (v1alpha1.Change, bool) {
	if i := slices.IndexFunc(r.Changes, func(c v1alpha1.Change) bool { return c.Key == key }); i >= 0 {
		return r.Changes[i], true
	}
	return v1alpha1.Change{}, false
}
