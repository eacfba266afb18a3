package play

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

var errInterrupted = errors.New("the scenario interrupted it")

// Steps takes steps in order, until one fails.
func (p *Play) Steps(ctx context.Context, steps []scenario.Step) error {
	for _, step := range steps {
		if err := p.nameLeader(ctx, &step); err != nil {
			return fmt.Errorf("line %d: %w", step.Line, err)
		}
		both, ctx := errgroup.WithContext(ctx)
		both.Go(func() error { return p.step(ctx, step) })
		both.Go(func() error { return p.Steps(ctx, step.Meanwhile) })
		if err := both.Wait(); err != nil {
			return err
		}
	}
	return nil
}

func (p *Play) nameLeader(ctx context.Context, step *scenario.Step) (err error) {
	nodes := []*string{&step.Drain, &step.Terminate}
	step.ScaleIn = slices.Clone(step.ScaleIn)
	for i := range step.ScaleIn {
		nodes = append(nodes, &step.ScaleIn[i])
	}
	for _, node := range nodes {
		if *node != scenario.Leader {
			continue
		}
		if p.leaderNode == "" {
			p.leaderNode, err = p.LeaderNode(ctx)
		}
		*node = p.leaderNode
	}
	return err
}

func (p *Play) step(ctx context.Context, step scenario.Step) error {
	if step.Only == scenario.OnlyOfframp && p.With != stage.WithOfframp {
		return nil
	}
	var err error
	if p.referee != nil {
		err = p.referee(ctx, step, func(ctx context.Context) error { return p.take(ctx, step) })
	} else {
		err = p.take(ctx, step)
	}
	if err != nil {
		return fmt.Errorf("line %d: %w", step.Line, err)
	}
	return nil
}

func (p *Play) take(ctx context.Context, step scenario.Step) error {
	if step.Expect != nil {
		return p.expect(ctx, step)
	}
	previewed, err := p.preview(ctx, step)
	if err != nil {
		return err
	}
	p.Tell("> %s", &step)
	limit := cmp.Or(step.Within, p.Scenario.Patience(patience)+step.Wait+step.Outage+step.Chaos+2*p.Sleep)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it took over %s", limit))
	defer cancel()
	p.lookBeforeActing(ctx)
	if step.InterruptAfter > 0 {
		// With sleeps, a drain begins only after one.
		after := step.InterruptAfter
		if p.With == stage.WithSleep && step.Drain != "" {
			after += p.Sleep
		}
		ctx, cancel = context.WithTimeoutCause(ctx, after, errInterrupted)
		defer cancel()
	}
	began := time.Now()
	err = p.act(ctx, step)
	previewed.took(began, errors.Is(context.Cause(ctx), errInterrupted))
	return err
}

func (p *Play) act(ctx context.Context, step scenario.Step) error {
	if taken, err := p.actOnFleet(ctx, step); taken {
		return err
	}
	switch {
	case len(step.Kubectl) > 0:
		return p.kubectl(ctx, step, step.Kubectl...)
	case len(step.Helm) > 0:
		return p.helm(ctx, step)
	case len(step.Offramp) > 0:
		output, err := p.CLI(ctx, step.Offramp...)
		return checkOutput(step, output, err)
	case step.Apply != "":
		return p.Apply(ctx, step.Apply)
	case step.Rollout != "":
		return p.rollout(ctx, step.Rollout)
	case step.Evict != "":
		return p.evict(ctx, step.Evict, step.Every)
	case step.Churn != 0:
		p.background(func(ctx context.Context) error { return p.churn(ctx, step.Churn) })
		return nil
	case step.Drain != "":
		return p.drain(ctx, step, step.Drain)
	case step.Terminate != "":
		return p.Cloud.Terminate(p.InstanceID(step.Terminate))
	case step.Stall != "":
		return p.stall(step.Stall)
	case step.Resume != "":
		return p.resume(step.Resume)
	case step.Crash == scenario.Witnesses:
		p.CrashWitnesses()
		return nil
	case step.Crash != "":
		return p.crash(ctx)
	case step.Restart != "":
		return p.CloudController.Restart()
	case step.AWS != "":
		p.Cloud.SetOutage(step.AWS)
		return nil
	case step.Outage != 0:
		return p.Outage(ctx, step.Outage)
	case step.SlowAPI != nil:
		return p.SlowAPI(*step.SlowAPI)
	case step.Unready != "":
		p.FailProbes(step.Unready, step.For)
		return nil
	case step.Depose:
		return p.depose(ctx)
	case step.Chaos != 0:
		return p.chaos(ctx, step)
	case step.StopTraffic:
		p.StopTraffic()
		return nil
	}
	return sandbox.Sleep(ctx, step.Wait)
}

func (p *Play) kubectl(ctx context.Context, step scenario.Step, args ...string) error {
	output, err := p.Kubectl(ctx, args...)
	return checkOutput(step, output, err)
}

func (p *Play) helm(ctx context.Context, step scenario.Step) error {
	if p.Offramp == nil {
		return errors.New("offramp is not installed")
	}
	p.Offramp.Changed.Store(true)
	output, err := p.Helm(ctx, append([]string{"--namespace", stage.Namespace}, step.Helm...)...)
	return checkOutput(step, output, err)
}

func checkOutput(step scenario.Step, output string, err error) error {
	switch {
	case err != nil:
		return err
	case !strings.Contains(output, step.Prints):
		return fmt.Errorf("it did not print %q, but: %s", step.Prints, output)
	case step.NeverPrints != "" && strings.Contains(output, step.NeverPrints):
		return fmt.Errorf("it printed %q, in: %s", step.NeverPrints, output)
	}
	return nil
}

// drain with sleeps is the usual script: exclude the node, wait, and only then drain it.
func (p *Play) drain(ctx context.Context, step scenario.Step, node string) error {
	began := time.Now()
	if p.With == stage.WithSleep {
		if _, err := p.Kubectl(ctx, "label", "node", node, corev1.LabelNodeExcludeBalancers+"=true"); err != nil {
			return err
		}
		if err := sandbox.Sleep(ctx, p.Sleep); err != nil {
			return err
		}
	}
	output, err := p.Kubectl(ctx, "drain", node, "--ignore-daemonsets", "--delete-emptydir-data")
	if err == nil {
		p.noteDrain(node, began)
	}
	if errors.Is(err, errInterrupted) {
		err = nil
	}
	return checkOutput(step, output, err)
}
