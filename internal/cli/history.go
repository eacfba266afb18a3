package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/status/view"
)

// history has the answers of /v1/departures, /v1/summaries and /v1/history.
type history struct {
	Items     []view.Departure `json:"items"`
	Continue  string           `json:"continue"`
	Summaries []view.Summary   `json:"summaries,omitempty"`
	Entries   []view.Entry     `json:"entries,omitzero"`
	Totals    *view.Totals     `json:"totals,omitempty"`
}

func (h history) String() string {
	if h.Totals != nil {
		return view.History{Items: h.Entries, Totals: *h.Totals}.String()
	}
	var stories []string
	for _, d := range h.Items {
		stories = append(stories, d.String())
	}
	return strings.Join(stories, "\n\n")
}

func historyCommand() *cobra.Command {
	var o operator
	var since string
	cmd := &cobra.Command{
		Use: "history [WORKLOAD|NODE|POD]", Short: "Show each drain and rollout, and whether it may have lost requests",
		Long: "Show each drain and rollout with its verdict, its duration and its receipts, the latest first.\n" +
			"With a node, an instance id or a pod, it tells the whole story.",
		Example: "  offramp history --since 12h\n  offramp history deployment/cart -n shop\n  offramp history node-3",
		Args:    takes(0, 1, "at most one name"),
		ValidArgsFunction: o.completing(
			o.departureNames(func(d *v1alpha1.Departure) string { return d.Spec.Subject.Name })),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.connect(cmd.Context()); err != nil {
				return err
			}
			s, err := o.snapshot(cmd.Context())
			if err != nil {
				return err
			}
			filter := view.Filter{Namespace: o.overrides.Context.Namespace}
			if filter.Since, err = view.ParseSince(since, s.Now); err != nil {
				return fmt.Errorf("--%w", err)
			}
			shown, err := historyOf(s, filter, strings.Join(args, ""))
			if err != nil {
				return err
			}
			return o.print(cmd.OutOrStdout(), shown)
		},
	}
	o.registerForWorkloads(cmd, "only what moved pods of this namespace")
	o.registerOutput(cmd)
	cmd.Flags().StringVar(&since, "since", "", "leave out what had ended before: 12h, 7d, a date or a time")
	return cmd
}

// historyOf tries a name as a node's or a pod's first, since NAMESPACE/POD looks like a workload.
func historyOf(s view.Snapshot, filter view.Filter, name string) (history, error) {
	if name != "" {
		concerned := func(d *v1alpha1.Departure) bool { return view.Concerns(d, bareName(name)) && filter.Takes(d) }
		if found := s.OfDepartures(concerned); len(found) > 0 {
			return history{Items: found}, nil
		}
		var err error
		if filter.Workload, err = view.ParseWorkload(name); err != nil || name != bareName(name) {
			return history{}, fmt.Errorf("no departure of %q is on record; offramp history lists those that are, "+
				"and takes a workload as deployment/NAME", name)
		}
	}
	lines, err := s.History(filter, "", 0)
	return history{
		Items: s.OfDepartures(filter.Takes), Entries: lines.Items, Totals: &lines.Totals,
		Summaries: slices.DeleteFunc(s.Summaries(), func(s view.Summary) bool { return !filter.TakesSummary(s) }),
	}, err
}
