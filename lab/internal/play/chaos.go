package play

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
)

// chaos has nodes leave, the ingress roll and the leader crash, side by side, each after a random pause.
// The seed fixes what each of the three does, though not how they interleave.
func (p *Play) chaos(ctx context.Context, step scenario.Step) error {
	end, seed := time.Now().Add(step.Chaos), uint64(max(step.Seed, 0))
	running, ctx := errgroup.WithContext(ctx)
	repeat := func(stream uint64, longestPause time.Duration, act func(*rand.Rand) error) {
		random := rand.New(rand.NewPCG(seed, stream)) //nolint:gosec // it must be repeatable
		running.Go(func() error {
			for first := true; ; first = false {
				pause := time.Duration(random.Int64N(int64(min(longestPause, step.Chaos))))
				if !first && time.Now().Add(pause).After(end) {
					return nil
				}
				if err := errors.Join(sandbox.Sleep(ctx, pause), act(random)); err != nil {
					return err
				}
			}
		})
	}
	nodes := p.Nodes()
	repeat(1, 8*time.Second, func(random *rand.Rand) (err error) {
		i := random.IntN(len(nodes))
		nodes[i], err = p.removeNode(ctx, nodes[i], random.IntN(3))
		return err
	})
	repeat(2, 20*time.Second, func(*rand.Rand) error { return p.step(ctx, scenario.Step{Rollout: scenario.Every, Line: step.Line}) })
	if p.Offramp != nil {
		repeat(3, time.Minute, func(*rand.Rand) error { return p.step(ctx, scenario.Step{Crash: scenario.Leader, Line: step.Line}) })
	}
	return running.Wait()
}

// removeNode takes a node away in one of three ways, and returns the one that is there in its place.
func (p *Play) removeNode(ctx context.Context, node string, way int) (string, error) {
	fresh := scenario.NodeName(len(p.Nodes()) + 1)
	gone := scenario.Step{Expect: &scenario.Expectation{Terminated: scenario.Words{node}}, Within: 2 * patience}
	switch way {
	case 0:
		return node, p.Steps(ctx, []scenario.Step{{Drain: node}, {Kubectl: scenario.Words{"uncordon", node}}})
	case 1:
		return fresh, p.Steps(ctx, []scenario.Step{{Drain: node}, {Terminate: node}, {Launch: scenario.Words{fresh}}})
	}
	return fresh, p.Steps(ctx, []scenario.Step{{ScaleIn: scenario.Words{node}}, gone, {Launch: scenario.Words{fresh}}})
}
