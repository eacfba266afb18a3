// Package notice reads what AWS announces about an instance, from the queue and from instance metadata.
package notice

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"
)

// maxNotices bounds what is kept for one instance.
const maxNotices = 16

// Notice is AWS's word that it will take an instance, or might.
type Notice struct {
	Kind Kind `json:"kind"`
	// ID tells one scheduled event from another.
	ID string `json:"id,omitempty"`
	// Time is when AWS said so, if that is known.
	Time time.Time `json:"time,omitzero"`
	// Deadline is when the instance goes. A rebalance recommendation has none.
	Deadline time.Time `json:"deadline,omitzero"`
	// End is that of a maintenance window, if it has one.
	End    time.Time `json:"end,omitzero"`
	Detail string    `json:"detail,omitempty"`
	// Over is set on one that calls another off. It is kept, since the other may arrive after it.
	Over bool `json:"over,omitempty"`
}

// Notices is the value of a Node's annotation.
type Notices struct {
	// InstanceID keeps them from applying to a later instance whose Node has the same name.
	InstanceID string   `json:"instanceID"`
	Notices    []Notice `json:"notices,omitempty"`
}

// ParseNotices returns what an annotation says of an instance. ok is false if it is malformed, or about another.
func ParseNotices(annotation, instanceID string) (n Notices, ok bool) {
	if annotation == "" || json.Unmarshal([]byte(annotation), &n) != nil || n.InstanceID != instanceID ||
		len(n.Notices) > maxNotices {
		return Notices{InstanceID: instanceID}, false
	}
	return n, true
}

// With adds a notice. Messages come in any order, so of two on one matter the later one counts.
func (n Notices) With(notice Notice) Notices {
	notices := slices.Clone(n.Notices)
	i := slices.IndexFunc(notices, func(old Notice) bool { return old.Kind == notice.Kind && old.ID == notice.ID })
	switch {
	case i < 0:
		notices = append(notices, notice)
	case notice.Time.After(notices[i].Time), notice.Time.Equal(notices[i].Time) && notice.Over:
		notices[i] = notice
	}
	slices.SortFunc(notices, func(a, b Notice) int {
		return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.ID, b.ID))
	})
	n.Notices = notices[:min(len(notices), maxNotices)]
	return n
}

func (n Notices) String() string {
	text, _ := json.Marshal(n) // parseTime admits only times that can be written
	return string(text)
}
