package view

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/duration"
)

const none = "-"

// clock is a time as a departure's message has it.
func clock(t time.Time) string {
	if t.IsZero() {
		return none
	}
	return t.UTC().Format("15:04:05Z")
}

// Plain keeps text from the cluster from steering a terminal, or breaking a table.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, text)
}

// Table has columns as kubectl's do.
func Table(header []string, rows [][]string) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	for _, row := range append([][]string{header}, rows...) {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(Plain(cell), none)
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush()
	return text.String()
}

func (s Subject) String() string {
	return strings.ToLower(s.Kind) + "/" + strings.TrimPrefix(s.Namespace+"/"+s.Name, "/")
}

// DepartureTable says what each waits for, and until when.
func DepartureTable(departures []Departure, now time.Time) string {
	if len(departures) == 0 {
		return "Nothing is leaving.\n"
	}
	var rows [][]string
	for _, d := range departures {
		release := d.ExpectedRelease
		if d.Release != nil {
			release = d.Release.At
		}
		rows = append(rows, []string{d.Subject.String(), d.Cause, d.Phase,
			duration.HumanDuration(now.Sub(d.StartedAt)), clock(release), clock(d.Deadline), d.Message})
	}
	return Table([]string{"SUBJECT", "CAUSE", "PHASE", "AGE", "RELEASE", "DEADLINE", "MESSAGE"}, rows)
}

// FinishedTable says why each went, and how that ended.
func FinishedTable(departures []Departure) string {
	if len(departures) == 0 {
		return "No departure is on record.\n"
	}
	var rows [][]string
	for _, d := range departures {
		receipt := d.Total()
		rows = append(rows, []string{d.StartedAt.Format(time.RFC3339), d.Subject.String(), d.Cause,
			cmp.Or(d.Outcome, d.Phase), d.Verdict, d.Waited, d.exposed(), count(receipt.ArrivedAfterStop), receipt.DecidedBy})
	}
	return Table([]string{
		"STARTED", "SUBJECT", "CAUSE", "OUTCOME", "VERDICT", "WAITED", "EXPOSED", "AFTER STOP", "DECIDED BY",
	}, rows)
}

// BalancerTable shows their headroom.
func BalancerTable(balancers []Balancer) string {
	if len(balancers) == 0 {
		return "No balancer has been found.\n"
	}
	var rows [][]string
	for _, b := range balancers {
		counts := []string{"", "", ""}
		if b.Read {
			counts = []string{fmt.Sprintf("%d/%d", b.Healthy, b.Registered), strconv.Itoa(b.Floor), strconv.Itoa(b.Headroom)}
		}
		correction := cmp.Or(b.Correction, &Correction{}).State
		rows = append(rows, append(append([]string{cmp.Or(b.Service, b.ID), b.Kind, cmp.Or(b.Policy, b.TargetType)},
			counts...), b.Settings.Settle, b.LongestLag, b.Settings.Draining, correction, b.Problem))
	}
	return Table([]string{
		"BALANCER", "KIND", "TARGETS", "HEALTHY", "FLOOR", "HEADROOM", "SETTLE", "LAG", "DRAINING", "CORRECTION",
		"PROBLEM",
	}, rows)
}

func (s Status) String() string {
	var parts []string
	if s.Warning != "" {
		parts = append(parts, Plain(s.Warning)+"\n")
	}
	for _, d := range s.Departures {
		if d.Outage != nil {
			parts = append(parts,
				Plain(fmt.Sprintf("%s: %s See: offramp status %s", d.Subject, d.Outage.Message, d.NodeName))+"\n")
		}
	}
	parts = append(parts, DepartureTable(s.Departures, s.Now), BalancerTable(s.Balancers))
	var rows [][]string
	for _, r := range s.Removers {
		rows = append(rows, []string{r.Name, yesOrNo(r.Protected), r.Note})
	}
	if len(rows) > 0 {
		parts = append(parts, Table([]string{"REMOVER", "PROTECTED", "NOTE"}, rows))
	}
	return strings.Join(parts, "\n")
}

func (n Node) String() string {
	verdict := "is not safe"
	if n.SafeToTerminate {
		verdict = "is safe"
	}
	var text strings.Builder
	text.WriteString(Plain(fmt.Sprintf("%s %s to terminate. %s", n.Name, verdict, n.Message)) + "\n")
	if len(n.HeldPods) > 0 {
		text.WriteString("\nHeld pods:\n")
	}
	for _, d := range n.HeldPods {
		text.WriteString(d.held())
	}
	if len(n.Advice) > 0 {
		text.WriteString("\n" + adviceText(n.Advice))
	}
	if n.Departure != nil {
		text.WriteString("\n" + n.Departure.String())
	}
	return text.String()
}

// held says what a pod waits for, and what keeps its replacement from starting.
func (d Departure) held() string {
	lines := []string{d.Subject.Namespace + "/" + d.Subject.Name, d.Message}
	if d.Outage != nil {
		lines = []string{lines[0], d.Outage.Message, d.Message}
	}
	if r := d.Replacement; r != nil && r.Scheduler != "" {
		lines = append(lines, fmt.Sprintf("The scheduler says of %s: %s", r.Name, r.Scheduler))
	}
	for i := range lines {
		lines[i] = Plain(lines[i])
	}
	return "  " + strings.Join(lines, "\n    ") + "\n"
}

// String is the whole story.
func (d Departure) String() string {
	var text strings.Builder
	line := func(name, value string) {
		if value != "" && value != none {
			fmt.Fprintf(&text, "%-15s%s\n", name+":", Plain(value))
		}
	}
	var causes []string
	for _, c := range d.Causes {
		causes = append(causes, c.Type)
	}
	line("Subject", d.Subject.String())
	line("Instance", d.InstanceID)
	line("Started", d.StartedAt.Format(time.RFC3339))
	line("Causes", cmp.Or(strings.Join(causes, ", "), d.Cause))
	line("Auto Scaling", d.ScalingCause)
	line("Phase", d.Phase+". "+d.Message)
	for _, balancer := range d.StaysIn {
		line("Stays in", balancer.Balancer+". "+balancer.Message)
	}
	line("Outcome", d.Outcome)
	if d.Risk != nil {
		line("Verdict", d.Verdict+". "+d.Risk.Message)
	} else {
		line("Verdict", d.Verdict)
	}
	line("Exposure", d.exposed())
	line("Deadline", clock(d.Deadline))
	line("Hard deadline", clock(d.HardDeadline))

	var targets, pods, moments [][]string
	for _, t := range d.Targets {
		targets = append(targets, []string{
			t.Balancer, t.ID, t.State, clock(t.DeregisteredAt), clock(t.QuietAt), clock(t.DueAt),
		})
	}
	for _, p := range d.Pods {
		pods = append(pods, []string{p.Namespace + "/" + p.Name, clock(p.ToldToStopAt), p.Grace, clock(p.EndedAt), p.Outcome})
	}
	for _, m := range d.Timeline {
		moments = append(moments, []string{clock(m.At), m.Reason, m.Message})
	}
	section := func(rows [][]string, header ...string) {
		if len(rows) > 0 {
			text.WriteString("\n" + Table(header, rows))
		}
	}
	section(targets, "BALANCER", "TARGET", "STATE", "DEREGISTERED", "QUIET", "DUE")
	section(d.receiptRows(),
		"BALANCER", "TARGET", "LAST TRAFFIC", "OPEN AT STOP", "ARRIVED AFTER STOP", "DECIDED BY", "WITNESS")
	section(pods, "POD", "TOLD TO STOP", "GRACE", "ENDED", "OUTCOME")
	section(moments, "TIME", "REASON", "MESSAGE")
	return text.String()
}
