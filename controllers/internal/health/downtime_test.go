package health

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/internal/status/metrics"
)

func TestOnlyWhatGotPastTheWebhooksSinceTheLastLeaderIsMissed(t *testing.T) {
	since := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	before, during, after := since.Add(-time.Minute), since.Add(time.Minute), since.Add(3*time.Minute)
	type change = func(*traces)
	created := func(t *traces) { t.pods[0].CreationTimestamp.Time = during }
	hooked := func(t *traces) {
		t.pods[0].Spec.Containers[0].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 3}}}
	}
	deleted := func(t *traces) {
		pod := t.snap.Pods["pod"]
		pod.Terminating, pod.TerminatingSince = true, during
		t.snap.Pods["pod"] = pod
	}
	byEviction := func(t *traces) {
		t.pods[0].Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Reason: "EvictionByEvictionAPI"}}
	}
	gone := func(t *traces) { t.pods, t.snap.Pods = nil, nil }
	departs := func(kind v1alpha1.SubjectKind, uid types.UID, cause v1alpha1.CauseType, at time.Time) change {
		return func(t *traces) {
			t.departures = []v1alpha1.Departure{{Spec: v1alpha1.DepartureSpec{
				Subject: v1alpha1.Subject{Kind: kind, UID: uid}, Causes: []v1alpha1.Cause{{Type: cause, Since: metav1.NewTime(at)}},
			}}}
		}
	}
	held := func(cause v1alpha1.CauseType) change { return departs(v1alpha1.SubjectPod, "pod", cause, before) }
	opened := func(t *traces) { t.departures[0].Status.GateOpenedAt = &metav1.MicroTime{Time: before} }
	cordoned := func(at time.Time) change {
		return func(t *traces) {
			t.nodes[0].Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, TimeAdded: &metav1.Time{Time: at}}}
		}
	}
	seen := func(at time.Time) change { return departs(v1alpha1.SubjectNode, "node", v1alpha1.CauseCordon, at) }

	for name, test := range map[string]struct {
		changes []change
		want    []metrics.Request
	}{
		"an older pod with no hook":           {},
		"a new pod with no hook":              {[]change{created}, []metrics.Request{metrics.Creation}},
		"a new pod with its hook":             {[]change{created, hooked}, nil},
		"a person's DELETE":                   {[]change{deleted}, nil},
		"an eviction":                         {[]change{deleted, byEviction}, []metrics.Request{metrics.Eviction}},
		"an eviction in a pause":              {[]change{deleted, byEviction, func(t *traces) { t.snap.PausedUntil = during }}, nil},
		"an eviction in mid-hold, once":       {[]change{held(v1alpha1.CauseEviction), deleted, byEviction}, []metrics.Request{metrics.Eviction}},
		"an eviction through the open gate":   {[]change{held(v1alpha1.CauseEviction), opened, deleted, byEviction}, nil},
		"a held pod that still runs":          {[]change{held(v1alpha1.CauseRollout)}, nil},
		"a held pod that has gone":            {[]change{held(v1alpha1.CauseRollout), gone}, []metrics.Request{metrics.Deletion}},
		"an older cordon":                     {[]change{cordoned(before)}, nil},
		"a cordon that another replica saw":   {[]change{cordoned(during), seen(during)}, nil},
		"a cordon that the leader makes good": {[]change{cordoned(during), seen(after)}, []metrics.Request{metrics.Cordon}},
	} {
		found := traces{
			since: since,
			snap: model.Snapshot{
				Now: since.Add(2 * time.Minute), Settings: new(settings.Default()), Unfound: []model.Balancer{{BalancerSpec: v1alpha1.BalancerSpec{Service: v1alpha1.ServiceRef{UID: "web"}}}},
				Nodes: map[string]model.Node{"node": {Name: "node", InstanceID: "i-0123456789abcdef0"}},
				Pods:  map[types.UID]model.Pod{"pod": {UID: "pod", NodeName: "node", Behind: []types.UID{"web"}}},
			},
			pods:  []*corev1.Pod{{ObjectMeta: metav1.ObjectMeta{UID: "pod"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{}}}}},
			nodes: []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "node", UID: "node"}}},
		}
		for _, change := range test.changes {
			change(&found)
		}
		var got []metrics.Request
		for _, m := range found.missed() {
			got = append(got, m.request)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: %v passed unchecked", name, got)
		}
	}
}
