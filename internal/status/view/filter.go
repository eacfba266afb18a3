package view

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Filter chooses from the history. What is left empty takes everything.
type Filter struct {
	// Workload is as ParseWorkload returns it.
	Namespace, Workload string
	// Since leaves out what had ended before.
	Since time.Time
	// Search has words that must all be found among an entry's names, cause and verdict.
	Search string
}

// Takes reports whether a departure passes. It ignores Search.
func (f Filter) Takes(d *v1alpha1.Departure) bool {
	return f.takesWorkload(d.Spec.Subject.Namespace, d.Status.Workload) && f.takesEnd(EndOf(d))
}

// TakesSummary is Takes, for departures that have been summed up.
func (f Filter) TakesSummary(s Summary) bool {
	return f.takesWorkload(s.Namespace, s.Workload) && f.takesEnd(s.FinishedAt)
}

func (f Filter) takesWorkload(namespace, workload string) bool {
	return (f.Namespace == "" || f.Namespace == namespace) && (f.Workload == "" || f.Workload == workload)
}

func (f Filter) takesEnd(end time.Time) bool { return end.IsZero() || !end.Before(f.Since) }

// takesEntry takes a drain that moved one of the chosen pods.
func (f Filter) takesEntry(e *Entry) bool {
	moved := f.Namespace+f.Workload == "" || slices.ContainsFunc(e.Workloads, func(name string) bool {
		namespace, workload, _ := strings.Cut(name, "/")
		return f.takesWorkload(namespace, workload)
	})
	return moved && f.takesEnd(e.FinishedAt) && f.finds(e)
}

func (f Filter) finds(e *Entry) bool {
	if f.Search == "" {
		return true
	}
	names := append([]string{e.Name, e.Cause, e.Verdict}, e.Workloads...)
	for _, d := range e.departures {
		names = append(names, d.Spec.Subject.Name, d.Status.NodeName, d.Status.InstanceID)
	}
	text := strings.ToLower(strings.Join(names, " "))
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(f.Search)), func(word string) bool {
		return !strings.Contains(text, word)
	})
}

var (
	shortKinds = map[string]string{
		"deploy": "deployment", "sts": "statefulset", "ds": "daemonset", "rs": "replicaset", "ro": "rollout",
	}
	workloadName = regexp.MustCompile(`^([a-z]+)(?:\.[a-z0-9.]+)?/([a-z0-9][a-z0-9.-]{0,252})$`)
)

// ParseWorkload takes what kubectl does, such as deploy/cart or deployments.apps/cart, and returns deployment/cart.
func ParseWorkload(text string) (string, error) {
	parts := workloadName.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if parts == nil {
		return "", fmt.Errorf("%.80q is no workload; write KIND/NAME, as in deployment/cart", text)
	}
	kind, short := shortKinds[parts[1]]
	if !short {
		kind = strings.TrimSuffix(parts[1], "s")
	}
	return kind + "/" + parts[2], nil
}

// ParseSince takes a duration, a number of days, a date in UTC or a time. Nothing gives the zero time.
func ParseSince(text string, now time.Time) (time.Time, error) {
	if text = strings.TrimSpace(text); text == "" {
		return time.Time{}, nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return now.AddDate(0, 0, -int(days)), nil
	}
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		return now.Add(-ago), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("since cannot be %.40q; write 12h, 7d, 2030-01-02 or 2030-01-02T03:04:05Z", text)
}
