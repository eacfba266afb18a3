package view

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Summary stands for the departures of one rollout, or of any other run of a workload's pods.
type Summary struct {
	Namespace        string    `json:"namespace"`
	Workload         string    `json:"workload,omitempty"`
	Cause            string    `json:"cause,omitempty"`
	StartedAt        time.Time `json:"startedAt"`
	FinishedAt       time.Time `json:"finishedAt"`
	Verdict          string    `json:"verdict" doc:"AtRisk if any departure was, Cancelled if all were, and otherwise Clean."`
	Departures       int32     `json:"departures"`
	AtRisk           int32     `json:"atRisk"`
	Risk             *Moment   `json:"risk,omitempty" doc:"The first."`
	ArrivedAfterStop *int32    `json:"arrivedAfterStop,omitempty"`
}

// Summaries has those of the departures for which there is no room any more, newest first.
func (s Snapshot) Summaries() []Summary {
	all := []Summary{}
	for i := range s.Histories {
		h := &s.Histories[i].Spec
		for _, stored := range h.Summaries {
			one := Summary{
				Namespace: h.Namespace, Workload: h.Workload, Cause: string(stored.Cause), StartedAt: stored.StartedAt.UTC(),
				FinishedAt: stored.FinishedAt.UTC(), Verdict: string(v1alpha1.VerdictClean), Departures: stored.Departures,
				AtRisk: stored.AtRisk, ArrivedAfterStop: stored.ArrivedAfterStop,
			}
			if stored.Risk != nil {
				one.Risk = new(ofMoment(*stored.Risk))
			}
			if stored.AtRisk > 0 {
				one.Verdict = string(v1alpha1.VerdictAtRisk)
			} else if stored.Cancelled == stored.Departures {
				one.Verdict = string(v1alpha1.VerdictCancelled)
			}
			all = append(all, one)
		}
	}
	slices.SortFunc(all, func(a, b Summary) int {
		return cmp.Or(b.FinishedAt.Compare(a.FinishedAt), cmp.Compare(a.Namespace, b.Namespace),
			cmp.Compare(a.Workload, b.Workload))
	})
	return all
}

// SummaryTable has a line for each.
func SummaryTable(summaries []Summary) string {
	var rows [][]string
	for _, s := range summaries {
		verdict := s.Verdict
		if s.Risk != nil {
			verdict = fmt.Sprintf("%s (%d: %s)", verdict, s.AtRisk, s.Risk.Reason)
		}
		rows = append(rows, []string{s.StartedAt.Format(time.RFC3339), s.Namespace, s.Workload, s.Cause,
			strconv.Itoa(int(s.Departures)), verdict, s.FinishedAt.Sub(s.StartedAt).String(), count(s.ArrivedAfterStop)})
	}
	return Table([]string{"STARTED", "NAMESPACE", "WORKLOAD", "CAUSE", "PODS", "VERDICT", "TOOK", "AFTER STOP"}, rows)
}
