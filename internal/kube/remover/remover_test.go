package remover

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/internal/settings"
)

var now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

type change func(*corev1.Node, *settings.Settings)

func set(changes ...change) (*corev1.Node, *settings.Settings) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{}, Annotations: map[string]string{}}, Spec: corev1.NodeSpec{ProviderID: "aws:///a/i-1"}}
	s := settings.Default()
	for _, c := range changes {
		c(node, &s)
	}
	return node, &s
}

func taint(key string) change {
	return func(n *corev1.Node, _ *settings.Settings) {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key})
	}
}

func label(key, value string) change {
	return func(n *corev1.Node, _ *settings.Settings) { n.Labels[key] = value }
}

func annotation(key, value string) change {
	return func(n *corev1.Node, _ *settings.Settings) { n.Annotations[key] = value }
}

func noticed(key string, kind notice.Kind, in time.Duration) change {
	return annotation(key, notice.Notices{InstanceID: "i-1"}.With(notice.Notice{Kind: kind, Time: now.Add(in), Deadline: now.Add(in)}).String())
}

func readySince(ago time.Duration) change {
	return func(n *corev1.Node, _ *settings.Settings) {
		n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(now.Add(-ago))}}
	}
}

func TestSigns(t *testing.T) {
	const agent, queue = v1alpha1.NoticesAnnotation, v1alpha1.QueuedNoticesAnnotation
	deleted := func(n *corev1.Node, _ *settings.Settings) { n.DeletionTimestamp = &metav1.Time{Time: now} }
	rebalancing := func(_ *corev1.Node, s *settings.Settings) { s.Notices.DrainOnRebalance = true }
	for name, test := range map[string]struct {
		changes []change
		// want has each cause and the time to its ceiling.
		want []string
		hard bool
	}{
		"a candidate is only a hint":        {changes: []change{taint(candidateTaint)}},
		"cluster-autoscaler":                {changes: []change{taint(scaleDownTaint)}, want: []string{"Autoscaler 10m0s"}},
		"Karpenter's taint has no ceiling":  {changes: []change{taint(disruptedTaint)}, want: []string{"Karpenter"}},
		"a spot node that nothing watches":  {changes: []change{deleted, label("eks.amazonaws.com/capacityType", "SPOT")}, want: []string{"NodeDeletion 10m0s"}},
		"unless the user wants less":        {changes: []change{deleted, briefOnSpot, label("eks.amazonaws.com/capacityType", "SPOT")}, want: []string{"NodeDeletion 45s"}},
		"one that the agent watches":        {changes: []change{deleted, briefOnSpot, label("karpenter.sh/capacity-type", "spot"), annotation(agent, `{"instanceID": "i-1"}`)}, want: []string{"NodeDeletion 10m0s"}},
		"a spot notice":                     {changes: []change{noticed(agent, notice.KindSpot, time.Minute)}, want: []string{"Spot 1m0s"}, hard: true},
		"of two, the earlier":               {changes: []change{noticed(agent, notice.KindSpot, time.Minute), noticed(queue, notice.KindSpot, 58*time.Second)}, want: []string{"Spot 58s"}, hard: true},
		"one that is just past":             {changes: []change{noticed(queue, notice.KindSpot, -time.Minute), readySince(time.Hour)}, want: []string{"Spot -1m0s"}, hard: true},
		"but not once the node is back":     {changes: []change{noticed(queue, notice.KindSpot, -time.Minute), readySince(time.Second)}},
		"nor one from days ago":             {changes: []change{noticed(queue, notice.KindSpot, -72*time.Hour)}},
		"nor another instance's":            {changes: []change{annotation(agent, `{"instanceID": "i-2", "notices": [{"kind": "spot-interruption", "deadline": "2030-01-01T12:01:00Z"}]}`)}},
		"nor a malformed one":               {changes: []change{annotation(agent, "{")}},
		"maintenance in two weeks":          {changes: []change{noticed(queue, notice.KindMaintenance, 14*24*time.Hour)}},
		"maintenance within the lead":       {changes: []change{noticed(queue, notice.KindMaintenance, 20*time.Minute)}, want: []string{"Maintenance 20m0s"}, hard: true},
		"an instance that is shutting down": {changes: []change{noticed(queue, notice.KindStateChange, 0)}, want: []string{"Shutdown 30s"}, hard: true},
		"a rebalance is ignored":            {changes: []change{noticed(queue, notice.KindRebalance, 0)}},
		"unless asked for":                  {changes: []change{noticed(queue, notice.KindRebalance, -10*time.Minute), rebalancing}, want: []string{"Rebalance 20m0s"}},
		"and then only up to its limit":     {changes: []change{noticed(queue, notice.KindRebalance, -30*time.Minute), rebalancing}},
	} {
		node, s := set(test.changes...)
		signs := Read(node, s, now)
		var got []string
		for _, cause := range signs.Causes {
			text := string(cause.Type)
			if cause.Ceiling != nil {
				text = fmt.Sprint(text, " ", cause.Ceiling.Sub(now))
			}
			got = append(got, text)
		}
		if diff := cmp.Diff(test.want, got); diff != "" || signs.HardDeadline.IsZero() == test.hard {
			t.Errorf("%s: the hard deadline is %s (-want +got)\n%s", name, signs.HardDeadline, diff)
		}
	}
}

func TestMaintenanceIsLookedAtAgainWhenItsLeadBegins(t *testing.T) {
	node, s := set(noticed(v1alpha1.QueuedNoticesAnnotation, notice.KindMaintenance, time.Hour))
	if again := Read(node, s, now).Again; !again.Equal(now.Add(30 * time.Minute)) {
		t.Errorf("it is looked at again at %s", again)
	}
}

func TestAnEvictionIsHeldWithinItsSendersPatience(t *testing.T) {
	for name, test := range map[string]struct {
		user          string
		changes       []change
		gate, ceiling time.Duration
	}{
		"kubectl":                    {"admin", nil, 10 * time.Minute, 10 * time.Minute},
		"cluster-autoscaler":         {"any", []change{taint(scaleDownTaint)}, 100 * time.Second, 10 * time.Minute},
		"the handler, by its name":   {"system:serviceaccount:kube-system:aws-node-termination-handler", nil, 90 * time.Second, 90 * time.Second},
		"the handler, by its taint":  {"any", []change{taint("aws-node-termination-handler/spot-itn")}, 90 * time.Second, 90 * time.Second},
		"the handler on a spot node": {"node-termination-handler", []change{briefOnSpot, label("node-lifecycle", "spot")}, 45 * time.Second, 45 * time.Second},
	} {
		node, s := set(test.changes...)
		cause := Eviction(node, test.user, s, now)
		gate := cause.Ceiling
		if cause.GateBy != nil {
			gate = cause.GateBy
		}
		if gate.Sub(now) != test.gate || cause.Ceiling.Sub(now) != test.ceiling {
			t.Errorf("%s: the gate opens after %s, and the hold ends after %s", name, gate.Sub(now), cause.Ceiling.Sub(now))
		}
	}
}

func TestDeletionIsDelayedFromCandidacyToRelease(t *testing.T) {
	has := annotation(v1alpha1.DelayDeletionAnnotation, "true")
	for name, test := range map[string]struct {
		changes        []change
		released, want bool
	}{
		"a candidate":              {[]change{taint(candidateTaint)}, false, true},
		"no longer one":            {[]change{has}, false, false},
		"scaling down":             {[]change{taint(candidateTaint), taint(scaleDownTaint), has}, false, true},
		"released":                 {[]change{taint(candidateTaint), taint(scaleDownTaint), has}, true, false},
		"too late to be of effect": {[]change{taint(scaleDownTaint)}, false, false},
	} {
		if node, _ := set(test.changes...); DelaysDeletion(node, test.released) != test.want {
			t.Errorf("%s: it is not %t", name, test.want)
		}
	}
}

func briefOnSpot(_ *corev1.Node, s *settings.Settings) { s.Holds.UnwatchedSpot = 45 * time.Second }

func TestAHoldEndsBeforeTheDeadlineOfTheNodeClaim(t *testing.T) {
	claim := &unstructured.Unstructured{}
	claim.SetAPIVersion("karpenter.sh/v1")
	claim.SetKind("NodeClaim")
	claim.SetName("default-abc")
	claim.SetAnnotations(map[string]string{terminationAnnotation: "2030-01-01T12:01:00Z"})
	kube := fake.NewClientBuilder().WithObjects(claim).Build()
	for name, want := range map[string]time.Duration{"default-abc": 45 * time.Second, "gone": 10 * time.Minute} {
		node, s := set()
		node.DeletionTimestamp = &metav1.Time{Time: now}
		node.OwnerReferences = []metav1.OwnerReference{{APIVersion: "karpenter.sh/v1", Kind: "NodeClaim", Name: name}}
		end, err := KarpenterDeadline(t.Context(), kube, node)
		signs := Read(node, s, now)
		if signs.FitKarpenter(end, s.StopHook.ExitAllowance); err != nil || signs.Causes[0].Ceiling.Sub(now) != want {
			t.Errorf("%s: the causes are %v, and the error %v", name, signs.Causes, err)
		}
	}
}
