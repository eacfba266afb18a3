package stophook

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// sleepCall takes the forms that every image's sleep knows.
var sleepCall = regexp.MustCompile(`(?:^|[\s;&|(/])sleep\s+["']?(\d+(?:\.\d+)?)([sm]?)\b`)

var onlySleeps = regexp.MustCompile(`^(\S*sh -c )?(\S*/)?sleep [\d.]+[sm]?$`)

// Sleep is the fixed wait of a container's preStop. known is false if the preStop does something that cannot be timed.
func Sleep(c *corev1.Container) (wait time.Duration, known bool) {
	switch handler := ptr.Deref(c.Lifecycle, corev1.Lifecycle{}).PreStop; {
	case handler == nil:
		return 0, true
	case handler.Sleep != nil:
		return time.Duration(handler.Sleep.Seconds) * time.Second, true
	case handler.Exec == nil:
		return 0, false
	default:
		// ingress-nginx's /wait-shutdown stops the listeners at once, so a sleep after it protects nothing.
		script, _, stops := strings.Cut(strings.Join(handler.Exec.Command, " "), "/wait-shutdown")
		calls := sleepCall.FindAllStringSubmatch(script, -1)
		for _, call := range calls {
			d, _ := time.ParseDuration(call[1] + cmp.Or(call[2], "s"))
			wait += d
		}
		loops := strings.Contains(script, "while ") || strings.Contains(script, "until ")
		return wait, !loops && (stops || len(calls) > 0)
	}
}

// SureSleep is how long every container of a pod goes on running once it terminates, within a grace period. It counts
// only the kubelet's own sleep, and a preStop that is nothing but a sleep: a script may take the pod out of use first.
func SureSleep(pod *corev1.Pod, grace time.Duration) time.Duration {
	for i := range pod.Spec.Containers {
		container := &pod.Spec.Containers[i]
		if hook := preStop(container); hook.Sleep == nil && !onlySleeps.MatchString(strings.Join(commandOf(hook), " ")) {
			return 0
		}
		sleep, _ := Sleep(container)
		grace = min(grace, sleep)
	}
	return grace
}

// ShutdownGrace is ingress-nginx's own wait, which follows the preStop's.
func ShutdownGrace(c *corev1.Container) time.Duration {
	return SecondsFlag(c, "--shutdown-grace-period", 0)
}

// Flag returns the last value of a container's flag, which may follow an = or be the next word.
func Flag(c *corev1.Container, name string) (value string, set bool) {
	words := slices.Concat(c.Command, c.Args)
	for i, word := range words {
		if rest, found := strings.CutPrefix(word, name+"="); found {
			value, set = rest, true
		} else if word == name && i+1 < len(words) {
			value, set = words[i+1], true
		}
	}
	return value, set
}

// SecondsFlag reads a flag that is a number of seconds or a duration.
func SecondsFlag(c *corev1.Container, name string, fallback time.Duration) time.Duration {
	value, _ := Flag(c, name)
	for _, text := range []string{value, value + "s"} {
		if d, err := time.ParseDuration(text); err == nil {
			return d
		}
	}
	return fallback
}
