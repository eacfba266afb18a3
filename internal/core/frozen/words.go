package frozen

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// maxMessage is below the resource's limit and the limit of an Event's note.
const maxMessage = 900

func (w *World) moment(reason v1alpha1.Reason, message string) v1alpha1.Moment {
	return v1alpha1.Moment{At: *stamp(w.Now), Reason: reason, Message: clip(message)}
}

// stamp rounds as the API server does, so that a stored time equals itself.
func stamp(t time.Time) *metav1.MicroTime {
	return &metav1.MicroTime{Time: t.Truncate(time.Microsecond)}
}

func clip(message string) string {
	if len(message) <= maxMessage {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessage], "") + "…"
}

// clock gives a time of day, not a time left, so that an unchanged world causes no write.
func clock(t time.Time) string { return t.UTC().Format("15:04:05Z") }

func serviceName(s v1alpha1.ServiceRef) string { return s.Namespace + "/" + s.Name }

func balancerName(b Balancer) string {
	switch {
	case b.Service.Name == "":
		return fmt.Sprintf("%s %s", b.Kind, b.ID)
	case b.Kind == "":
		return "Service " + serviceName(b.Service)
	}
	return fmt.Sprintf("the %s of %s", b.Kind, serviceName(b.Service))
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// listed shows three names and counts the rest.
func listed(names []string) string {
	const shown = 3
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
