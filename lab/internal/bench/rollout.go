package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

// rollout has the real Load Balancer Controller give the pods readiness gates. That runs only in a lab with real
// nodes, so each run is a process.
func (r *run) rollout(ctx context.Context) error {
	took := map[stage.With]play.Result{}
	for _, with := range []stage.With{stage.WithNone, stage.WithOfframp} {
		self, err := os.Executable()
		if err != nil {
			return err
		}
		cmd := exec.CommandContext(ctx, self, "run", "apps-ten-replicas", "--real-time", "--nodes", "real", //nolint:gosec // the lab itself
			"--balancer-controller", "real", "--with", string(with), "--json")
		var story strings.Builder
		var result play.Result
		cmd.Stderr, cmd.Cancel = &story, func() error { return cmd.Process.Signal(os.Interrupt) }
		// A run that drops requests exits 1.
		output, _ := cmd.Output()
		if err := json.Unmarshal(output, &result); err != nil || len(result.RolloutSeconds) != 2 {
			return errors.Join(err, fmt.Errorf("the run with %s did not end: %s %s", with, result.Problem, &story))
		}
		took[with] = result
	}
	seconds := func(with stage.With, i int) time.Duration {
		return time.Duration(took[with].RolloutSeconds[i] * float64(time.Second))
	}
	for i, pods := range []string{"with no stop hook", "that sleep"} {
		name := "A rollout of 10 pods " + pods
		r.note(name+", with readiness gates alone", short(seconds(stage.WithNone, i)))
		r.within(name+", with offramp too", seconds(stage.WithOfframp, i), seconds(stage.WithNone, i)+settings.Default().Settle.ALB)
	}
	r.note("Requests dropped in both, with readiness gates alone", fmt.Sprint(took[stage.WithNone].Dropped))
	r.atMost("Requests dropped in both, with offramp too", float64(took[stage.WithOfframp].Dropped), 0, "")
	return nil
}
