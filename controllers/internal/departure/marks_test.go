package departure

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/plan"
)

func TestNodeMarksAreUndoneAndOthersAreLeftAlone(t *testing.T) {
	owed := []v1alpha1.TargetRef{{Balancer: v1alpha1.BalancerRef{Kind: v1alpha1.KindNLB, ID: "arn"}, Target: v1alpha1.Target{ID: "i-1", Port: 30080}}}
	for name, test := range map[string]struct {
		node      corev1.Node
		wantLabel string
	}{
		"a bare node": {corev1.Node{}, v1alpha1.ExclusionValue},
		"a node with other people's marks": {corev1.Node{
			ObjectMeta: metav1.ObjectMeta{
				Labels:      map[string]string{corev1.LabelNodeExcludeBalancers: "karpenter"},
				Annotations: map[string]string{v1alpha1.OwedAnnotationPrefix + "another": "[]"},
			},
			Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "theirs"}}},
		}, "karpenter"},
	} {
		t.Run(name, func(t *testing.T) {
			node := test.node.DeepCopy()
			apply := func(marks plan.Marks) {
				t.Helper()
				if err := applyNodeMarks(node, "uid", marks); err != nil {
					t.Fatal(err)
				}
			}
			for range 2 {
				apply(plan.Marks{Owed: owed, Exclusion: plan.Set, Taint: plan.Set})
			}
			// Later releases read this note, so its form is fixed.
			const note = `[{"balancer":{"kind":"NLB","id":"arn"},"id":"i-1","port":30080}]`
			if node.Labels[corev1.LabelNodeExcludeBalancers] != test.wantLabel || node.Annotations["owed.offramp.dev/uid"] != note || len(node.Spec.Taints) != len(test.node.Spec.Taints)+1 {
				t.Errorf("the marked node has %v, %v and %v", node.Labels, node.Annotations, node.Spec.Taints)
			}
			apply(plan.Marks{Exclusion: plan.Clear, Taint: plan.Clear})
			if diff := cmp.Diff(&test.node, node, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("after the undo (-want +got)\n%s", diff)
			}
		})
	}
}

func TestLatchGivesThePodItsOwnCostBack(t *testing.T) {
	for name, test := range map[string]struct{ before, meanwhile, want string }{
		"it had none":               {},
		"it had one":                {before: "7", want: "7"},
		"someone has set one since": {before: "7", meanwhile: "9", want: "9"},
	} {
		t.Run(name, func(t *testing.T) {
			cost := func(value string) map[string]string {
				if value == "" {
					return nil
				}
				return map[string]string{corev1.PodDeletionCost: value}
			}
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: cost(test.before)}}
			for range 2 {
				applyPodMarks(pod, plan.Marks{Latch: plan.Set, Nudge: time.Now()})
			}
			if got := pod.Annotations[corev1.PodDeletionCost]; got != "-2147483647" {
				t.Errorf("the latched pod costs %s", got)
			}
			if test.meanwhile != "" {
				pod.Annotations[corev1.PodDeletionCost] = test.meanwhile
			}
			applyPodMarks(pod, plan.Leftovers())
			if diff := cmp.Diff(cost(test.want), pod.Annotations, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("(-want +got)\n%s", diff)
			}
		})
	}
}
