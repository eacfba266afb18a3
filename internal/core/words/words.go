// Package words formats the parts of a message.
package words

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// maxMessage is below the resource's limit and the limit of an Event's note.
const maxMessage = 900

// Clip shortens a message that would not fit into a status or an Event.
func Clip(message string) string {
	if len(message) <= maxMessage {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessage], "") + "…"
}

// Clock gives a time of day, not a time left, so that an unchanged world causes no write.
func Clock(t time.Time) string { return t.UTC().Format("15:04:05Z") }

// Date is for a time that may be on another day.
func Date(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Span gives a length of time with no unit that is zero, as in 2m15s or 10m.
func Span(d time.Duration) string {
	text := max(0, d).Round(time.Second).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// Outage says what becomes of a departure that is heading for one. when is as in "At 03:10:00Z".
func Outage(d *v1alpha1.Departure, outage *v1alpha1.ExpectedOutage, when string) string {
	verb := "evicted"
	if d.Cause(v1alpha1.CauseRollout) != nil {
		verb = "deleted"
	}
	return fmt.Sprintf("%s this pod is %s anyway, and %s goes down.", when, verb, outage.Of)
}

// OutageIn is Outage for a reader of this moment. It never promises more time than there is.
func OutageIn(d *v1alpha1.Departure, now time.Time) string {
	left := d.Status.Outage.At.Sub(now)
	if left > 2*time.Minute {
		left = left.Truncate(time.Minute)
	}
	return Outage(d, d.Status.Outage, "In "+Span(left.Truncate(time.Second)))
}

// Plural gives a number and its noun.
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// List shows three names, and counts the rest.
func List(names []string) string {
	const shown = 3
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// ReleaseHint tells how to end a pod's hold with the rights of its namespace. Neither name can hold a shell's syntax.
func ReleaseHint(namespace, pod string) string {
	return fmt.Sprintf("To end the hold now, which can drop requests: kubectl -n %s annotate pod %s %s=true",
		namespace, pod, v1alpha1.ReleaseAnnotation)
}
