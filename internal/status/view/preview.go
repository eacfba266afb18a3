package view

import (
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
)

// Outlook is the verdict of a Forecast.
type Outlook string

// The outlooks.
const (
	Clean   Outlook = "Clean"
	Blocked Outlook = "Blocked"
	AtRisk  Outlook = "AtRisk"
)

// The faults of a preview that are its caller's.
var (
	ErrNotFound = errors.New("not found")
	ErrTooMany  = errors.New("too many")
)

// PreviewRequest names nodes to drain, or else a workload to roll out.
type PreviewRequest struct {
	// Nodes has names or instance ids.
	Nodes []string
	// Workload is as ParseWorkload returns it.
	Namespace, Workload string
}

// Forecast is what would come of one drain or rollout.
type Forecast struct {
	Name        string   `json:"name" doc:"A node's, or as in shop/deployment/cart."`
	Verdict     Outlook  `json:"verdict" doc:"Clean; Blocked, if it would not end by itself; or AtRisk, if requests may be lost."`
	Duration    string   `json:"duration" doc:"Until kubectl drain, or kubectl rollout status, returns; or until it sticks."`
	OutageAfter string   `json:"outageAfter,omitempty" doc:"When a workload goes down, if one does."`
	Reasons     []string `json:"reasons" nullable:"false" doc:"The gravest first."`
}

// Preview is the answer to what would happen.
type Preview struct {
	Items   []Forecast `json:"items" nullable:"false"`
	Assumes []string   `json:"assumes" nullable:"false"`
}

// Headline is the verdict and the time, in a few words.
func (f Forecast) Headline() string {
	switch {
	case f.OutageAfter != "":
		return "OUTAGE after " + f.OutageAfter
	case f.Verdict == AtRisk:
		return "AT RISK, about " + f.Duration
	case f.Verdict == Blocked:
		return "BLOCKED"
	}
	return "clean, about " + f.Duration
}

func (p Preview) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, f := range p.Items {
		start := Plain(f.Name) + "\t" + f.Headline()
		for _, reason := range f.Reasons {
			_, _ = fmt.Fprintf(table, "%s\t  %s\n", start, Plain(reason))
			start = "\t"
		}
	}
	_ = table.Flush()
	text.WriteString("\nThis assumes that:\n")
	for _, assumption := range p.Assumes {
		text.WriteString("- " + Plain(assumption) + "\n")
	}
	return text.String()
}
