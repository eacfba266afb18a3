package explore

import (
	"bytes"
	"strings"
	"testing"

	"github.com/offramp-dev/offramp/lab/internal/scenario"
)

func TestEveryDrawIsAValidScenarioAndTheSameEachTime(t *testing.T) {
	const seeds, each = 20, 100
	distinct := map[string]bool{}
	for seed := range uint64(seeds) {
		for number := range each {
			file := Draw(seed, number)
			s, err := scenario.Parse(file)
			if events := strings.Count(s.Description, ";") + 1; err != nil || events < 2 || events > 4 || !bytes.Equal(file, Draw(seed, number)) {
				t.Fatalf("%s has %d events and faults, and gives %v:\n%s", Name(seed, number), events, err, file)
			}
			distinct[string(file)] = true
		}
	}
	if len(distinct) < seeds*each*9/10 {
		t.Errorf("only %d of %d differ", len(distinct), seeds*each)
	}
}

func TestAFewHundredDrawsHaveEveryIngredient(t *testing.T) {
	var all []byte
	for number := range 300 {
		all = append(all, Draw(1, number)...)
	}
	for _, part := range []string{
		"replicas: 1", "DaemonSet", "StatefulSet", "no room", "healthcheck-port", "internal:", "name: second",
		"balancer: clb", "balancer: nlb", "balancer: alb", "policy: Local", "policy: Cluster", "targets: ip",
		"uncordon", "drain:", "rollout restart", "delete pods", "--replicas=0", "unready:", "scaleIn:", "autoscaler:", "karpenter:",
		"aws: errors", "crash:", "depose:", "slowAPI:",
	} {
		if !bytes.Contains(all, []byte(part)) {
			t.Errorf("none has %q", part)
		}
	}
}

func TestWhatFollowsALastingStepDoesNotWaitForIt(t *testing.T) {
	var file strings.Builder
	writeSteps(&file, []action{instant(-1, "aws: errors"), lasting("drain: node-1", "interruptAfter: 5s"), instant(3, "aws: fine")})
	const want = `  - aws: errors
  - wait: 1s
  - drain: node-1
    interruptAfter: 5s
    meanwhile:
      - wait: 3s
      - aws: fine
`
	if file.String() != want {
		t.Errorf("the steps are\n%s", &file)
	}
}
