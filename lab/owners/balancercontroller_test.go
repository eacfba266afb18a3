//go:build owners

package owners

import (
	"encoding/json"
	"flag"
	"os/exec"
	"strings"
	"testing"

	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

var labProgram = flag.String("lab", "", "the built lab, with which to run the real balancer controller")

// It runs only inside the namespaces of a lab with real nodes, so each run is a process.
func TestScenariosWithTheRealBalancerController(t *testing.T) {
	if *labProgram == "" {
		t.Skip("make e2e-owners runs this")
	}
	for _, test := range []struct {
		name string
		with stage.With
	}{
		{"rollout-nlb-ip", stage.WithOfframp}, {"rollout-nlb-ip", stage.WithNone},
		{"apps-alb-rollout", stage.WithOfframp}, {"apps-alb-rollout", stage.WithNone},
	} {
		name, with := test.name, test.with
		t.Run(name+"/"+string(with), func(t *testing.T) {
			var story strings.Builder
			cmd := exec.CommandContext(t.Context(), *labProgram, //nolint:gosec // the flag names it
				"run", name, "--nodes", "real", "--balancer-controller", "real", "--with", string(with), "--json")
			cmd.Stderr = &story
			// A run that drops requests exits 1.
			output, _ := cmd.Output()
			t.Log(strings.TrimSpace(string(output)))
			var result play.Result
			if json.Unmarshal(output, &result) != nil || result.Problem != "" || (result.Dropped == 0) != (with == stage.WithOfframp) {
				t.Errorf("it must run to its end, and drop requests only without offramp:\n%s", &story)
			}
		})
	}
}
