package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

// previews takes each scenario with the tag as far as its first drain or rollout.
func (r *run) previews(ctx context.Context) error {
	all, err := scenario.All()
	var runs errgroup.Group
	runs.SetLimit(4)
	for _, s := range all {
		if s.Has(scenario.TagPreview) {
			runs.Go(func() error { return r.preview(ctx, s) })
		}
	}
	return errors.Join(err, runs.Wait())
}

func (r *run) preview(ctx context.Context, s scenario.Scenario) error {
	for i, step := range s.Steps {
		if step.Drain+step.Rollout != "" {
			// The wait lets a rollout's last pods stop, and any damage show.
			s.Steps = append(s.Steps[:i+1:i+1], scenario.Step{Wait: 8 * time.Second})
			break
		}
	}
	starting.Lock()
	st, err := stage.Start(ctx, s, stage.Options{With: stage.WithOfframp, Say: func(string) {}})
	starting.Unlock()
	if err != nil {
		return err
	}
	defer st.Close()
	p, err := play.Begin(ctx, st)
	if err != nil {
		return err
	}
	result := p.End(p.TakeSteps(ctx))
	v := result.Preview
	if v == nil || v.Was == "" {
		return fmt.Errorf("%s: %s", s.Name, result.Problem)
	}
	row := Row{"Preview of " + s.Name, v.Said, v.Was, v.Said == v.Was}
	// A blocked step has no end.
	if v.Was != "Blocked" {
		row.Value, row.Target = fmt.Sprintf("%s in %g s", v.Said, v.SaidSeconds), fmt.Sprintf("%s in %g s", v.Was, v.WasSeconds)
		row.Met = row.Met && math.Abs(v.SaidSeconds-v.WasSeconds) <= max(5, v.WasSeconds/5)
	}
	if r.add(row); !row.Met {
		r.say(fmt.Sprintf("Its logs are in %s. %s %s", st.KeepLogs(), result.Problem, result.Starved))
	}
	return nil
}

// previewSpeed drains a node with protected pods, which is also a target of twenty balancers.
func (r *run) previewSpeed(ctx context.Context) error {
	a, err := newApps(ctx, appsSize{nodes: 100, groups: 10})
	if err != nil {
		return err
	}
	defer a.Close()
	var pods corev1.PodList
	if err := errors.Join(a.Kube.List(ctx, &pods, client.InNamespace(appKey(0).Namespace)), a.growNodes(ctx, 1000), a.growBalancers(ctx, 20)); err != nil {
		return err
	}
	node, workload := pods.Items[0].Spec.NodeName, "deployment/"+appKey(0).Name
	if err := sandbox.Sleep(ctx, 45*time.Second); err != nil {
		return err
	}
	for _, way := range []struct {
		name string
		ask  func() (string, error)
	}{
		{"GET /v1/preview of a node", func() (string, error) { return a.Offramp.Get(ctx, "/v1/preview?node="+node) }},
		{"GET /v1/preview of a rollout", func() (string, error) {
			return a.Offramp.Get(ctx, "/v1/preview?namespace="+appKey(0).Namespace+"&workload="+workload)
		}},
		{"offramp preview of a node", func() (string, error) { return a.CLI(ctx, "preview", node) }},
		{"offramp preview of a rollout", func() (string, error) { return a.CLI(ctx, "preview", "-n", appKey(0).Namespace, workload) }},
	} {
		var took []time.Duration
		for i := range 5 {
			began := time.Now()
			answer, err := way.ask()
			if took = append(took, time.Since(began)); answer == "" {
				return err
			} else if i == 0 {
				r.say(fmt.Sprintf("%.300s", answer))
			}
		}
		r.within("At 1,000 nodes and 30 balancers, "+way.name+"; the slowest of 5", percentile(took, 100), time.Second)
	}
	return a.Err()
}
