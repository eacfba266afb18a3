package view

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/history"
)

// Receipt is what the agent on a target's node saw of its traffic. What it has not seen is left out.
type Receipt struct {
	LastTrafficAt    time.Time `json:"lastTrafficAt,omitzero" doc:"When the balancer last sent a new connection or, where it reuses them, a request."`
	OpenAtStop       *int32    `json:"openAtStop,omitempty" doc:"Its connections that were open when the node or pod was let go."`
	ArrivedAfterStop *int32    `json:"arrivedAfterStop,omitempty" doc:"The connections that the balancer opened, or tried to open, after the node or pod was let go."`
	DecidedBy        string    `json:"decidedBy,omitempty" doc:"Evidence if the witness made the wait longer or shorter, and otherwise Timer."`
	Witness          string    `json:"witness,omitempty" doc:"Seeing; or Blind, Stale, Missing or Failed, with which the timers apply. Left out where none was asked."`
}

const unknownExposure = "Unknown"

func ofReceipt(r v1alpha1.Receipt) Receipt {
	return Receipt{
		LastTrafficAt: microUTC(r.LastTrafficAt), OpenAtStop: r.OpenAtStop, ArrivedAfterStop: r.ArrivedAfterStop,
		DecidedBy: string(r.DecidedBy), Witness: string(r.Witness),
	}
}

func (s Snapshot) addExposure(v *Departure, status *v1alpha1.DepartureStatus) {
	exposure := status.Exposure
	for _, t := range exposure.Targets {
		v.Targets = append(v.Targets, Target{
			Balancer: s.balancerName(t.Balancer), BalancerKind: string(t.Balancer.Kind), BalancerID: t.Balancer.ID,
			ID: t.ID, Port: t.Port, State: string(v1alpha1.ReasonObserved), Receipt: ofReceipt(t.Receipt),
		})
	}
	length := (time.Duration(exposure.Seconds) * time.Second).String()
	switch {
	case status.Phase != v1alpha1.PhaseDone:
	case exposure.Unknown:
		v.ExposureBy = unknownExposure
	case exposure.Witnessed():
		v.Exposure, v.ExposureBy = length, string(v1alpha1.DecidedByEvidence)
	default:
		v.Exposure, v.ExposureBy = length, string(v1alpha1.DecidedByTimer)
	}
}

// exposed never shows an estimate as a measurement.
func (d Departure) exposed() string {
	switch {
	case d.ExposureBy == unknownExposure:
		return "unknown"
	case d.ExposureBy == string(v1alpha1.DecidedByTimer) && d.Exposure != time.Duration(0).String():
		return "up to " + d.Exposure
	}
	return d.Exposure
}

// Total adds the receipts of a departure's targets up. It is decided by evidence if any of them is.
func (d Departure) Total() (total Receipt) {
	for _, t := range d.Targets {
		total.OpenAtStop = history.Sum(total.OpenAtStop, t.OpenAtStop)
		total.ArrivedAfterStop = history.Sum(total.ArrivedAfterStop, t.ArrivedAfterStop)
		if t.LastTrafficAt.After(total.LastTrafficAt) {
			total.LastTrafficAt = t.LastTrafficAt
		}
		if total.DecidedBy != string(v1alpha1.DecidedByEvidence) {
			total.DecidedBy = cmp.Or(t.DecidedBy, total.DecidedBy)
		}
	}
	return total
}

func count(n *int32) string {
	if n == nil {
		return ""
	}
	return strconv.Itoa(int(*n))
}

func (d Departure) receiptRows() (rows [][]string) {
	for _, t := range d.Targets {
		if t.DecidedBy != "" || t.Witness != "" {
			rows = append(rows, []string{t.Balancer, t.ID, clock(t.LastTrafficAt), count(t.OpenAtStop),
				count(t.ArrivedAfterStop), t.DecidedBy, t.Witness})
		}
	}
	return rows
}

// judgedBy is how many of the latest watches must have gone wrong alike, for a witness to count as lacking.
const judgedBy = 3

// LatestWitness returns the state in which the latest watches have ended, if that is the same for them all.
func LatestWitness(departures []v1alpha1.Departure) v1alpha1.WitnessState {
	var states []v1alpha1.WitnessState
	newestFirst := slices.SortedFunc(slices.Values(departures), func(a, b v1alpha1.Departure) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for i := 0; i < len(newestFirst) && len(states) < judgedBy; i++ {
		for _, receipt := range newestFirst[i].Status.Receipts() {
			if receipt.WatchEnded {
				states = append(states, receipt.Witness)
			}
		}
	}
	if states = slices.Compact(states); len(states) != 1 {
		return ""
	}
	return states[0]
}

// WitnessGap is a sentence on why the timers apply to every departure, or nothing.
func (g Gaps) WitnessGap(on bool) string {
	switch {
	case g.Witness == v1alpha1.WitnessSeeing && on:
	case g.RefusesAgent():
		return fmt.Sprintf("offramp's namespace enforces the Pod Security level %s, which refuses the agent.", g.PodSecurity)
	case !on:
		return "Run the agent, with agent.witness and agent.hostNetwork on."
	case g.Witness == v1alpha1.WitnessMissing:
		return "The agent did not report on the latest departures."
	case g.Witness == v1alpha1.WitnessFailed:
		return "The agent cannot read the kernel's tables. Its log says why."
	case g.Witness == v1alpha1.WitnessBlind:
		return "The agent saw no traffic in the latest departures. An eBPF data plane hides it."
	}
	return ""
}

// RefusesAgent reports whether Pod Security keeps the agent off the nodes' network.
func (g Gaps) RefusesAgent() bool { return g.PodSecurity != "" && g.PodSecurity != "privileged" }
