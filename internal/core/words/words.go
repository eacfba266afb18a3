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
