package view

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/history"
	"github.com/offramp-dev/offramp/internal/core/words"
)

// History has a line for each drain or rollout.
type History struct {
	Items    []Entry `json:"items" nullable:"false" doc:"Those in progress, and then the latest end first."`
	Continue string  `json:"continue" doc:"Empty on the last page."`
	Totals   Totals  `json:"totals" doc:"Of every page."`
}

// Totals add entries up.
type Totals struct {
	Entries          int    `json:"entries"`
	Clean            int    `json:"clean"`
	AtRisk           int    `json:"atRisk"`
	Cancelled        int    `json:"cancelled"`
	InProgress       int    `json:"inProgress"`
	Pods             int    `json:"pods"`
	ArrivedAfterStop *int32 `json:"arrivedAfterStop,omitempty" doc:"Left out where no witness has counted."`
	Exposure         string `json:"exposure,omitempty"`
}

// Story is an entry with its departures.
type Story struct {
	Entry
	Departures []Departure `json:"departures" nullable:"false" doc:"The first to start first. It lacks those that have been summed up."`
}

// History returns up to limit entries, after the page that gave out from. A limit of 0 is none.
func (s Snapshot) History(f Filter, from string, limit int) (History, error) {
	after, err := parsePosition(from)
	h := History{Items: []Entry{}}
	var exposure time.Duration
	for _, e := range s.entries() {
		if !f.takesEntry(e) {
			continue
		}
		h.Totals.add(e)
		switch exposure += e.exposure; {
		case from != "" && e.position().compare(after) <= 0:
		case limit > 0 && len(h.Items) == limit:
			h.Continue = h.Items[limit-1].position().String()
		default:
			h.Items = append(h.Items, *e)
		}
	}
	if exposure > 0 {
		h.Totals.Exposure = exposure.String()
	}
	return h, err
}

// Story returns false if no entry has the id.
func (s Snapshot) Story(id string) (Story, bool) {
	for _, e := range s.entries() {
		if e.ID == id {
			story := Story{Entry: *e, Departures: []Departure{}}
			for _, d := range e.departures {
				story.Departures = append(story.Departures, s.OfDeparture(d))
			}
			return story, true
		}
	}
	return Story{}, false
}

func (t *Totals) add(e *Entry) {
	t.Entries, t.Pods = t.Entries+1, t.Pods+e.Pods
	t.ArrivedAfterStop = history.Sum(t.ArrivedAfterStop, e.ArrivedAfterStop)
	switch v1alpha1.Verdict(e.Verdict) {
	case v1alpha1.VerdictClean:
		t.Clean++
	case v1alpha1.VerdictAtRisk:
		t.AtRisk++
	case v1alpha1.VerdictCancelled:
		t.Cancelled++
	default:
		t.InProgress++
	}
}

// position is a place in the list. Unlike an offset, it holds while entries come and go.
type position struct {
	ended int64
	id    string
}

func (e *Entry) position() position {
	if e.running {
		return position{math.MaxInt64, e.ID}
	}
	return position{e.ended.UnixMilli(), e.ID}
}

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(other.ended, p.ended), cmp.Compare(p.id, other.id))
}

func (p position) String() string { return fmt.Sprintf("%d_%s", p.ended, p.id) }

func parsePosition(text string) (position, error) {
	millis, id, found := strings.Cut(text, "_")
	ended, err := strconv.ParseInt(millis, 10, 64)
	if text != "" && (err != nil || !found) {
		return position{}, errors.New("continue is not one that this API gave out; leave it out to start again")
	}
	return position{ended, id}, nil
}

func (h History) String() string {
	if h.Totals.Entries == 0 {
		return "No drain or rollout is on record.\n"
	}
	var rows [][]string
	for _, e := range h.Items {
		var ended, note string
		if !e.FinishedAt.IsZero() {
			ended = words.Date(e.FinishedAt)
		}
		if e.Exposure != "" {
			note = "Exposed for up to " + e.Exposure + "."
		} else if e.Risk != nil {
			note = fmt.Sprintf("%s: %.100s", e.Risk.Reason, e.Risk.Message)
		}
		rows = append(rows, []string{ended, e.Name, e.Cause, e.Verdict, e.Duration, strconv.Itoa(e.Pods),
			count(e.OpenAtStop), count(e.ArrivedAfterStop), note})
	}
	text := Table([]string{
		"ENDED", "WHAT", "CAUSE", "VERDICT", "TOOK", "PODS", "OPEN AT STOP", "AFTER STOP", "RISK",
	}, rows)
	if h.Continue != "" {
		text += "There are more: add continue=" + Plain(h.Continue) + "\n"
	}
	return text + "\n" + h.Totals.String()
}

func (t Totals) String() string {
	text := fmt.Sprintf("Total: %d. Clean: %d. At risk: %d. Cancelled: %d. In progress: %d. Pods: %d.\n",
		t.Entries, t.Clean, t.AtRisk, t.Cancelled, t.InProgress, t.Pods)
	if t.ArrivedAfterStop == nil {
		text += "No agent has counted the connections that arrived after a stop.\n"
	} else {
		text += fmt.Sprintf("Connections that the agent saw arrive after a stop: %d.\n", *t.ArrivedAfterStop)
	}
	if t.Exposure != "" {
		text += "Balancers went on using stopped targets for up to " + t.Exposure +
			" in all. Enforcing is meant to save that.\n"
	}
	return text
}

func (s Story) String() string {
	var totals Totals
	totals.add(&s.Entry)
	parts := []string{History{Items: []Entry{s.Entry}, Totals: totals}.String()}
	for _, d := range s.Departures {
		parts = append(parts, d.String())
	}
	return strings.Join(parts, "\n")
}
