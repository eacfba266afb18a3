package view

import (
	"fmt"
	"strings"
)

// Examination is what offramp doctor prints: the findings, and what they are and are not about.
type Examination struct {
	Findings []Finding `json:"findings"`
	Examined Examined  `json:"examined"`
	Skipped  []Skipped `json:"skipped"`
}

// Examined counts the Services that are behind a balancer, and the workloads that those select.
type Examined struct {
	Services  int `json:"services"`
	Workloads int `json:"workloads"`
}

// Skipped is the objects of one kind that were left out for one reason. Names has the first few.
type Skipped struct {
	Kind   string   `json:"kind"`
	Count  int      `json:"count"`
	Names  []string `json:"names"`
	Reason string   `json:"reason"`
}

func (s Skipped) String() string {
	names := strings.Join(s.Names, ", ")
	if more := s.Count - len(s.Names); more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	return Plain(fmt.Sprintf("%s %s: %s", s.Kind, names, s.Reason))
}

func (e Examination) String() string {
	var text strings.Builder
	if len(e.Findings) > 0 {
		text.WriteString(Findings{e.Findings}.String())
	}
	if e.Examined.Services == 0 {
		text.WriteString("Found no Service behind an AWS load balancer, so no target was examined.\n")
	} else {
		fmt.Fprintf(&text, "Services examined: %d. Workloads behind them: %d.\n", e.Examined.Services, e.Examined.Workloads)
	}
	for _, skipped := range e.Skipped {
		fmt.Fprintf(&text, "Skipped %s\n", skipped)
	}
	if len(e.Findings) == 0 && e.Examined.Services > 0 {
		text.WriteString("No findings in what was examined.\n")
	}
	return text.String()
}
