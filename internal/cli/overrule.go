package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/status/store"
	"github.com/offramp-dev/offramp/internal/status/view"
)

// release ends the holds of the one name, or with none, all of them.
func (o *operator) release(cmd *cobra.Command, names []string) error {
	s, err := o.snapshot(cmd.Context())
	if err != nil {
		return err
	}
	patch := client.RawPatch(types.MergePatchType,
		fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "true"}}}`, v1alpha1.ReleaseAnnotation))
	found := 0
	for i := range s.Departures {
		d := &s.Departures[i]
		if !toRelease(d, names) {
			continue
		}
		patchErr := client.IgnoreNotFound(o.kube.Patch(cmd.Context(), d, patch))
		if found, err = found+1, errors.Join(err, patchErr); patchErr == nil {
			_, _ = fmt.Fprintf(cmd.OutOrStdout(), "Released %s. Requests to it can be dropped.\n", view.SubjectOf(d))
		}
	}
	switch {
	case found == 0 && len(names) == 0:
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "Nothing is being held.")
	case found == 0:
		err = fmt.Errorf("%q has no unfinished departure; offramp status lists them", names[0])
	}
	return err
}

func toRelease(d *v1alpha1.Departure, names []string) bool {
	if len(names) > 0 {
		return d.Open() && view.Concerns(d, bareName(names[0]))
	}
	// One that is paused is released too, or it would be held again afterwards.
	return d.Open() && (d.Status.Release == nil || d.Status.Release.Reason == v1alpha1.ReasonPaused)
}

func releaseCommand() *cobra.Command {
	var o operator
	var all bool
	cmd := &cobra.Command{
		Use: "release NAME|--all", Short: "End a hold now, which can drop requests",
		Long: "End a hold now, for good. NAME is a node, an instance id or a pod. " +
			"Requests may be dropped,\nand an instance that the lifecycle hook holds is terminated with whatever still runs " +
			"on it.",
		Args:              takes(0, 1, "one name, or --all"),
		ValidArgsFunction: o.completing(o.departureNames(heldName)),
		RunE: func(cmd *cobra.Command, args []string) error {
			if all == (len(args) == 1) {
				return errors.New("release takes one name, or --all")
			}
			if err := o.connect(cmd.Context()); err != nil {
				return err
			}
			return o.release(cmd, args)
		},
	}
	o.register(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "end every hold that there is now, which can drop requests")
	return cmd
}

func pauseCommand() *cobra.Command {
	var o operator
	var length time.Duration
	var reason string
	cmd := &cobra.Command{
		Use: "pause", Short: "Have offramp stand aside for a while, which can drop requests",
		Long: "Have offramp stand aside: it holds nothing and takes nothing out, " +
			"so rollouts and drains run at full speed and may drop requests.\nOnly long jobs are still let finish.",
		Args: takes(0, 0, "no argument; give the length with --for"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if length < time.Second || length > store.LongestPause {
				return fmt.Errorf("--for cannot be %s; write a duration from 1s to 24h", length)
			}
			ctx := cmd.Context()
			if err := o.connect(ctx); err != nil {
				return err
			}
			// The name only informs, so a pause does not fail for lack of it.
			var self authenticationv1.SelfSubjectReview
			_ = o.kube.Create(ctx, &self)
			stored := store.ExplainedPause(o.state.Namespace, length, self.Status.UserInfo.Username, reason)
			err := o.kube.Create(ctx, stored)
			if apierrors.IsAlreadyExists(err) {
				err = o.renewPause(cmd, stored)
			}
			if err != nil {
				return fmt.Errorf("store the pause in namespace %s: %w", o.state.Namespace, err)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(),
				"offramp is paused until %s, so requests can be dropped. To end that sooner: %s resume\n",
				store.PauseEnd(stored).UTC().Format(time.RFC3339), cmd.Root().DisplayName())
			return err
		},
	}
	o.register(cmd)
	cmd.Flags().DurationVar(&length, "for", store.DefaultPause, "how long, up to 24h")
	cmd.Flags().StringVar(&reason, "reason", "", "why, for whoever finds offramp paused")
	return cmd
}

// renewPause replaces one, whose length counts from its creation.
func (o *operator) renewPause(cmd *cobra.Command, fresh *corev1.ConfigMap) error {
	if err := client.IgnoreNotFound(o.kube.Delete(cmd.Context(), fresh.DeepCopy())); err != nil {
		return err
	}
	return o.kube.Create(cmd.Context(), fresh)
}

func resumeCommand() *cobra.Command {
	var o operator
	cmd := &cobra.Command{
		Use: "resume", Short: "End a pause", Args: takes(0, 0, "no argument"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.connect(cmd.Context()); err != nil {
				return err
			}
			sentence := "offramp is no longer paused."
			switch err := o.kube.Delete(cmd.Context(), store.Pause(o.state.Namespace, 0)); {
			case apierrors.IsNotFound(err):
				sentence = "offramp is not paused."
			case err != nil:
				return fmt.Errorf("delete the pause in namespace %s: %w", o.state.Namespace, err)
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), sentence)
			return err
		},
	}
	o.register(cmd)
	return cmd
}
