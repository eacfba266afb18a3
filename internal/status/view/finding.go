package view

import (
	"fmt"
	"strings"
)

// Severity says how much a finding matters.
type Severity string

// The severities. Only an error changes the doctor's exit code.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Info    Severity = "info"
)

// Severities has the gravest first.
var Severities = []Severity{Error, Warning, Info}

// Finding is a setting that drops requests or cuts work short.
type Finding struct {
	ID       string   `json:"id" doc:"A stable name, such as clb-draining-off."`
	Severity Severity `json:"severity" doc:"error, warning or info."`
	Object   string   `json:"object" doc:"KIND/NAMESPACE/NAME, or offramp for its own set-up."`
	Message  string   `json:"message"`
	Fix      string   `json:"fix" doc:"A command. A word in capitals is yours to fill in."`
}

// Findings is the doctor's answer.
type Findings struct {
	Findings []Finding `json:"findings" nullable:"false"`
}

// Count counts those of one severity.
func (f Findings) Count(severity Severity) (n int) {
	for _, finding := range f.Findings {
		if finding.Severity == severity {
			n++
		}
	}
	return n
}

func (f Findings) String() string {
	var text strings.Builder
	for _, finding := range f.Findings {
		fmt.Fprintf(&text, "%s  %s  %s\n  %s\n  Fix: %s\n\n", strings.ToUpper(string(finding.Severity)), finding.ID,
			Plain(finding.Object), Plain(finding.Message), Plain(finding.Fix))
	}
	fmt.Fprintf(&text, "Errors: %d. Warnings: %d. Info: %d.\n", f.Count(Error), f.Count(Warning), f.Count(Info))
	return text.String()
}
