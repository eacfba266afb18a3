package suite_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

func TestASlowAWSDropsRequestsWithNoWitness(t *testing.T) {
	t.Parallel()
	all, err := scenario.All()
	must(t, err)
	for _, s := range all {
		if !strings.HasPrefix(s.Name, "witness-slow-aws") || !s.Has(scenario.TagCI) && !*allScenarios {
			continue
		}
		s.Offramp.Agent = false
		// The last step expects receipts.
		s.Steps = s.Steps[:len(s.Steps)-1]
		t.Run(s.Name, func(t *testing.T) {
			t.Parallel()
			attempt(t, func(t *testing.T) (play.Result, string) {
				result := run(t, s, stage.WithOfframp)
				if result.Dropped > 0 {
					return result, ""
				}
				return result, "the timers alone dropped nothing, so the scenario shows nothing of the witness; " + result.Problem
			})
		})
	}
}

func TestAnAgentCanReportOnlyOnItsOwnNode(t *testing.T) {
	t.Parallel()
	p := start(t, parse(t, "{nodes: 2, offramp: {agent: true}}"), stage.WithOfframp)
	kubeconfig, err := p.AgentKubeconfig(t.Context(), "node-1")
	must(t, err)
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	must(t, err)
	agent, err := client.New(config, client.Options{Scheme: p.Kube.Scheme()})
	must(t, err)
	witnessOn := func(node string) *v1alpha1.Witness {
		w := &v1alpha1.Witness{ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: v1alpha1.WitnessSpec{NodeName: node, Watches: []v1alpha1.Watch{}}}
		must(t, p.Kube.Create(t.Context(), w))
		return w
	}
	own, other := witnessOn("node-1"), witnessOn("node-2")
	patch := func(text string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(text)) }
	report := patch(`{"status": {"problem": "made up"}}`)

	must(t, agent.Status().Patch(t.Context(), own, report))
	eventually(t, func(ctx context.Context) error {
		if err := agent.Status().Patch(ctx, other, report); err == nil || !strings.Contains(err.Error(), "only on the node that it runs on") {
			return fmt.Errorf("a report on another node gives: %w", err)
		}
		return nil
	})
	if err := agent.Patch(t.Context(), other, patch(`{"spec": {"nodeName": "node-1"}}`)); err == nil {
		t.Error("the agent made another node's Witness its own")
	}
}
