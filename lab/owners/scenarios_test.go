//go:build owners

package owners

import (
	"testing"

	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

func TestScenariosWithTheRealCloudController(t *testing.T) {
	for _, name := range []string{"drain-clb-cluster", "drain-nlb-local", "rollout-clb-local", "rollout-nlb-local", "drain-clb-draining-off"} {
		for _, with := range []stage.With{stage.WithOfframp, stage.WithNone} {
			t.Run(name+"/"+string(with), func(t *testing.T) {
				s, err := scenario.Load(name)
				must(t, err)
				p, err := play.Begin(t.Context(), start(t, s, with, stage.Real).Stage)
				must(t, err)
				result, err := p.Run(t.Context())
				must(t, err)
				t.Logf("sent %d, dropped %d, in %.1f s, with %d AWS calls", result.Sent, result.Dropped, result.Seconds, result.AWSCalls)
				if result.Problem != "" || (result.Dropped == 0) != (with == stage.WithOfframp) {
					t.Errorf("it must run to its end, and drop requests only without offramp; dropped %v; %s", result.DroppedBy, result.Problem)
				}
			})
		}
	}
}
