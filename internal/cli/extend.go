package cli

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/words"
	"github.com/offramp-dev/offramp/internal/status/view"
)

const longestExtension = 24 * time.Hour

func extendCommand() *cobra.Command {
	var o operator
	var length time.Duration
	cmd := &cobra.Command{
		Use: "extend NAME", Short: "Move a hold's deadline, to gain time",
		Long: "Move a hold's deadline later, as far as its remover waits. NAME is a node, an instance id or a pod.\n" +
			"A node's hold and those of its pods move together.",
		Args: takes(1, 1, "one node or pod"), ValidArgsFunction: o.completing(o.departureNames(heldName)),
		RunE: func(cmd *cobra.Command, args []string) error {
			if length < time.Second || length > longestExtension {
				return fmt.Errorf("--for cannot be %s; write a duration from 1s to 24h", length)
			}
			if err := o.connect(cmd.Context()); err != nil {
				return err
			}
			return o.extend(cmd, bareName(args[0]), length)
		},
	}
	o.register(cmd)
	cmd.Flags().DurationVar(&length, "for", 30*time.Minute, "how much later, up to 24h")
	return cmd
}

func heldName(d *v1alpha1.Departure) string {
	if _, held := view.HeldSince(d); held {
		return d.Spec.Subject.Name
	}
	return ""
}

func (o *operator) extend(cmd *cobra.Command, name string, length time.Duration) error {
	s, err := o.snapshot(cmd.Context())
	if err != nil {
		return err
	}
	holds := holdsOf(s.Departures, name)
	if len(holds) == 0 {
		return fmt.Errorf("%q is not being held; offramp status lists what is", name)
	}
	e := extensionOf(holds, length)
	if !e.until.After(e.from) {
		return fmt.Errorf("the hold of %s cannot be extended: its remover (%s) waits only until %s",
			name, e.limitedBy, words.Date(e.until))
	}
	patch := client.RawPatch(types.MergePatchType,
		fmt.Appendf(nil, `{"spec": {"extendedUntil": %q}}`, words.Date(e.until)))
	for _, d := range holds {
		if patchErr := o.kube.Patch(cmd.Context(), d, patch); patchErr != nil {
			err = errors.Join(err, client.IgnoreNotFound(patchErr))
			continue
		}
		_, _ = fmt.Fprintf(cmd.OutOrStdout(), "%s is held until %s at the latest.\n",
			view.SubjectOf(d), words.Date(model.Deadline(d)))
	}
	if e.limitedBy != "" {
		_, _ = fmt.Fprintf(cmd.OutOrStdout(), "That is only %s more: its remover (%s) waits no longer.\n",
			words.Span(e.until.Sub(e.from)), e.limitedBy)
	}
	return err
}

// holdsOf adds a pod's node and the node's other pods, where the node is held too: its deadline would let them go.
func holdsOf(all []v1alpha1.Departure, name string) []*v1alpha1.Departure {
	var held []*v1alpha1.Departure
	named, drained := map[string]bool{}, map[string]bool{}
	for i := range all {
		if d := &all[i]; heldName(d) != "" {
			held = append(held, d)
			named[d.Status.NodeName] = named[d.Status.NodeName] || view.Concerns(d, name)
			drained[d.Status.NodeName] = drained[d.Status.NodeName] || model.IsNode(d)
		}
	}
	return slices.DeleteFunc(held, func(d *v1alpha1.Departure) bool {
		return !view.Concerns(d, name) && (!named[d.Status.NodeName] || !drained[d.Status.NodeName])
	})
}

type extension struct {
	// from is the earliest deadline.
	from, until time.Time
	// limitedBy is the cause whose remover does not wait for as long as was asked, if there is one.
	limitedBy v1alpha1.CauseType
}

func extensionOf(holds []*v1alpha1.Departure, length time.Duration) (e extension) {
	for _, d := range holds {
		e.from = model.Earliest(e.from, model.Deadline(d))
	}
	e.until = e.from.Add(length)
	for _, d := range holds {
		if limit, of := model.Limit(d); !limit.IsZero() && limit.Before(e.until) {
			e.until, e.limitedBy = limit, of
		}
	}
	return e
}
