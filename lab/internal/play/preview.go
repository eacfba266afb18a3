package play

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
	"github.com/offramp-dev/offramp/lab/internal/traffic"
)

// Previewed is what offramp preview said of a step, and what then came of it.
type Previewed struct {
	Said        string   `json:"said"`
	SaidSeconds float64  `json:"saidSeconds"`
	Reasons     []string `json:"reasons"`
	// Was is AtRisk if a request was dropped or a departure says so; or else Blocked if the step had to be interrupted.
	Was        string  `json:"was"`
	WasSeconds float64 `json:"wasSeconds"`

	began, ended time.Time
	interrupted  bool
}

var exitCodes = map[string]int{"Clean": 0, "Blocked": 2, "AtRisk": 3}

// preview returns nil for every step but the first drain or rollout of a scenario with the tag.
func (p *Play) preview(ctx context.Context, step scenario.Step) (*Previewed, error) {
	previewed := &Previewed{}
	if !p.Scenario.Has(scenario.TagPreview) || p.With != stage.WithOfframp || step.Drain+step.Rollout == "" ||
		!p.previewed.CompareAndSwap(nil, previewed) {
		return nil, nil
	}
	args := []string{"preview", "--output=json", step.Drain}
	if step.Rollout != "" {
		args = append(args[:2], "--namespace", stage.IngressNamespace, strings.ToLower(string(p.Scenario.Ingress.Workload))+"/"+step.Rollout)
	}
	// In a real cluster offramp has long since stored what it has seen. Here the balancers are seconds old.
	if err := sandbox.Sleep(ctx, 3*time.Second); err != nil {
		return nil, err
	}
	output, err := p.CLI(ctx, args...)
	var answer struct {
		Items []struct {
			Verdict, Duration string
			Reasons           []string
		}
	}
	if json.Unmarshal([]byte(output), &answer) != nil || len(answer.Items) != 1 {
		return nil, errors.Join(fmt.Errorf("the preview is %q", output), err)
	}
	item, code := answer.Items[0], 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	}
	duration, err := time.ParseDuration(item.Duration)
	if err != nil || code != exitCodes[item.Verdict] {
		return nil, errors.Join(fmt.Errorf("the preview says %s, and exits %d", item.Verdict, code), err)
	}
	previewed.Said, previewed.SaidSeconds, previewed.Reasons = item.Verdict, duration.Seconds(), item.Reasons
	p.Tell("The preview says %s, in %s: %s.", item.Verdict, item.Duration, strings.Join(item.Reasons, "; "))
	return previewed, nil
}

func (v *Previewed) took(began time.Time, interrupted bool) {
	if v != nil {
		v.began, v.ended, v.interrupted = began, time.Now(), interrupted
		v.WasSeconds = v.ended.Sub(began).Round(100 * time.Millisecond).Seconds()
	}
}

// judge leaves the time to the benchmark, since that depends on the machine.
func (v *Previewed) judge(departures []*v1alpha1.Departure, drops []traffic.Drop) error {
	if v == nil || v.ended.IsZero() {
		return nil
	}
	atRisk := slices.ContainsFunc(departures, func(d *v1alpha1.Departure) bool {
		return d.Status.Verdict == v1alpha1.VerdictAtRisk && d.CreationTimestamp.Time.Before(v.ended)
	})
	dropped := slices.ContainsFunc(drops, func(drop traffic.Drop) bool {
		return drop.Began.After(v.began) && drop.Began.Before(v.ended.Add(aftermath))
	})
	switch v.Was = "Clean"; {
	case atRisk, dropped:
		v.Was = "AtRisk"
	case v.interrupted:
		v.Was = "Blocked"
	}
	if v.Was != v.Said {
		return fmt.Errorf("the preview said %s (%s), and the step was %s", v.Said, strings.Join(v.Reasons, "; "), v.Was)
	}
	return nil
}
