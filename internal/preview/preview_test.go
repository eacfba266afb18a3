package preview_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/preview"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/internal/status/view"
)

var (
	now      = time.Date(2030, 1, 2, 3, 0, 0, 0, time.UTC)
	longAgo  = metav1.NewTime(now.Add(-time.Hour))
	selector = map[string]string{"app": "cart"}
)

// shop has one protected Deployment behind an ALB with ip targets, with a pod on each of the first nodes.
type shop struct {
	nodes      []*corev1.Node
	pods       []*corev1.Pod
	namespace  *corev1.Namespace
	deployment *appsv1.Deployment
	others     []client.Object
	stored     view.Snapshot
}

func cpu(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
}

func newShop(nodes, pods int) *shop {
	defaults := settings.Default()
	s := &shop{
		namespace:  &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: map[string]string{v1alpha1.ProtectLabel: "true"}}},
		deployment: &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "cart"}},
		stored:     view.Snapshot{Now: now, Report: view.Report{Settings: &defaults, Removers: []view.Remover{{}}}},
	}
	s.addBalancer("cart", v1alpha1.KindALB, v1alpha1.TargetTypeIP)
	for i := range nodes {
		name := fmt.Sprint("node-", i+1)
		node := &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelTopologyZone: "a"}},
			Spec:       corev1.NodeSpec{ProviderID: fmt.Sprintf("aws:///a/i-%017x", i+1)},
			Status:     corev1.NodeStatus{Allocatable: cpu("2"), Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		}
		node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("110")
		s.nodes = append(s.nodes, node)
	}
	for i := range pods {
		name := fmt.Sprint("cart-abc-", i)
		s.pods = append(s.pods, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "shop", Name: name, UID: types.UID(name), GenerateName: "cart-abc-", Labels: map[string]string{"app": "cart", "pod-template-hash": "abc"},
				OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "cart-abc", UID: "set", Controller: new(true)}},
			},
			Spec: corev1.PodSpec{NodeName: s.nodes[i%nodes].Name, Containers: []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Requests: cpu("500m")}}}},
			Status: corev1.PodStatus{
				StartTime: &longAgo, PodIPs: []corev1.PodIP{{IP: fmt.Sprintf("10.0.%d.%d", i/250, i%250)}},
				Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(longAgo.Add(20 * time.Second))}},
			},
		})
	}
	return s
}

func (s *shop) addBalancer(name string, kind v1alpha1.BalancerKind, targets string) {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)}}
	b := v1alpha1.Balancer{Spec: v1alpha1.BalancerSpec{
		BalancerRef: v1alpha1.BalancerRef{Kind: kind, ID: name}, Source: v1alpha1.SourceBinding, TargetType: targets, DrainingSeconds: 300,
		Service: v1alpha1.ServiceRef{Namespace: "shop", Name: name, UID: service.UID},
	}}
	b.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionObserved, Status: metav1.ConditionTrue}}
	if targets == v1alpha1.TargetTypeIP {
		service.Spec.Selector = selector
	}
	for i := range s.nodes {
		b.Status.Members = append(b.Status.Members, v1alpha1.Member{Target: v1alpha1.Target{ID: fmt.Sprintf("i-%017x", i+1)}, Health: v1alpha1.HealthHealthy, Since: longAgo})
	}
	s.others, s.stored.Balancers = append(s.others, service), append(s.stored.Balancers, b)
}

func (s *shop) source() preview.Source {
	builder := fake.NewClientBuilder().WithObjects(s.namespace, s.deployment).WithObjects(s.others...).
		WithIndex(&corev1.Pod{}, "spec.nodeName", func(o client.Object) []string { return []string{o.(*corev1.Pod).Spec.NodeName} })
	for _, node := range s.nodes {
		builder.WithObjects(node)
	}
	for _, pod := range s.pods {
		builder.WithObjects(pod)
	}
	kube := builder.Build()
	return preview.Source{Cluster: kube, Live: kube}
}

func (s *shop) keepApart(key string) {
	for _, pod := range s.pods {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: key, LabelSelector: &metav1.LabelSelector{MatchLabels: selector}},
		}}}
	}
}

func (s *shop) addNeighbour(container corev1.Container) {
	s.others = append(s.others, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "other", Name: "neighbour", UID: "neighbour"},
		Spec:       corev1.PodSpec{NodeName: "node-2", Containers: []corev1.Container{container}},
	})
}

func (s *shop) addBudget(desired int32) {
	s.others = append(s.others, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "cart", UID: "budget"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: selector}},
		Status:     policyv1.PodDisruptionBudgetStatus{CurrentHealthy: 2, DesiredHealthy: desired, DisruptionsAllowed: 2 - desired},
	})
}

func TestPreview(t *testing.T) {
	const noRoom = "shop/cart has 1 pod, and no other node has room for it"
	drain, rollout := view.PreviewRequest{Nodes: []string{"node-1"}}, view.PreviewRequest{Namespace: "shop", Workload: "deployment/cart"}
	for name, test := range map[string]struct {
		nodes, pods int
		change      func(*shop)
		request     view.PreviewRequest
		headline    string
		reason      string
	}{
		"a lone pod's replacement starts, registers and warms up before the pod settles": {2, 1, func(*shop) {}, drain, "clean, about 1m", "waits for the ALB of shop/cart"},
		"a node with no target": {2, 1, func(*shop) {}, view.PreviewRequest{Nodes: []string{"i-00000000000000002"}}, "clean, about 1s", "no balancer has to be waited for"},
		"a node drains from its balancers": {
			3, 2, func(s *shop) { s.addBalancer("public", v1alpha1.KindNLB, v1alpha1.TargetTypeInstance) }, drain, "clean, about 5m3s", "leaves 2 balancers; waits for the NLB of shop/public",
		},
		"the other node's CPU is taken": {
			2, 1, func(s *shop) {
				s.addNeighbour(corev1.Container{Resources: corev1.ResourceRequirements{Requests: cpu("1600m")}})
			}, drain, "OUTAGE after 10m", noRoom,
		},
		"its host port is taken": {2, 1, func(s *shop) {
			s.pods[0].Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80}}
			s.addNeighbour(corev1.Container{Ports: []corev1.ContainerPort{{HostPort: 80}}})
		}, drain, "OUTAGE after 10m", noRoom},
		"the pod keeps its like out of its zone": {2, 1, func(s *shop) { s.keepApart(corev1.LabelTopologyZone) }, drain, "OUTAGE after 10m", "shop/cart has 1 pod"},
		"the other node is tainted": {
			2, 1, func(s *shop) {
				s.nodes[1].Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
			}, drain, "OUTAGE after 10m", "no other node can take it",
		},
		"the pod selects its node": {
			2, 1, func(s *shop) { s.pods[0].Spec.NodeSelector = map[string]string{corev1.LabelHostname: "node-1"} }, drain, "OUTAGE after 10m", "no other node can take it",
		},
		"a budget allows nothing": {3, 2, func(s *shop) { s.addBudget(2) }, drain, "BLOCKED", "PodDisruptionBudget shop/cart does not allow evicting shop/cart-abc-0"},
		"a budget allows one":     {3, 2, func(s *shop) { s.addBudget(1) }, drain, "clean, about 3", "leaves 1 balancer"},
		"a pod has no controller": {3, 2, func(s *shop) { s.pods[0].OwnerReferences = nil }, drain, "BLOCKED", "without --force"},
		"nothing protects it":     {3, 2, func(s *shop) { s.namespace.Labels = nil }, drain, "AT RISK", "shop/cart is an unprotected target of the ALB of shop/cart"},
		"but it sleeps for long enough": {3, 2, func(s *shop) {
			s.namespace.Labels, s.pods[0].Spec.TerminationGracePeriodSeconds = nil, new(int64(60))
			s.pods[0].Spec.Containers[0].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 40}}}
		}, drain, "clean, about 42s", ""},
		"offramp is paused": {3, 2, func(s *shop) { s.stored.Pause.Until = now.Add(time.Hour) }, drain, "AT RISK", "offramp is paused until"},
		"AWS cannot be read": {3, 2, func(s *shop) {
			s.stored.Balancers[0].Status.Conditions[0] = metav1.Condition{Type: v1alpha1.ConditionObserved, Reason: string(v1alpha1.ReasonBalancerUnreadable), Message: "no answer"}
		}, drain, "AT RISK, about 10m", "a hold ends at its ceiling, after 10m"},
		"a rollout":                       {4, 4, func(*shop) {}, rollout, "clean, about 5", "waits for the ALB of shop/cart"},
		"a rollout with no room to surge": {2, 2, func(s *shop) { s.keepApart(corev1.LabelHostname) }, rollout, "BLOCKED", "a new pod of shop/cart cannot start"},
		"a rollout that recreates":        {2, 2, func(s *shop) { s.deployment.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType }, rollout, "OUTAGE after 0s", "shop/cart has 2 pods"},
		"a long rollout is worked out from its start": {40, 60, func(s *shop) {
			s.deployment.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(1)), MaxUnavailable: new(intstr.FromInt32(0))}
		}, rollout, "clean, about 2", "from the first 10 of its 60 pods"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(test.nodes, test.pods)
			test.change(s)
			source, before := s.source(), fmt.Sprint(s.stored.Balancers, *s.stored.Report.Settings)
			got, err := source.Preview(t.Context(), s.stored, test.request)
			if err != nil {
				t.Fatal(err)
			}
			f := got.Items[0]
			if !strings.HasPrefix(f.Headline(), test.headline) || !slices.ContainsFunc(f.Reasons, func(r string) bool { return strings.Contains(r, test.reason) }) {
				t.Errorf("want %q and %q, got:\n%s", test.headline, test.reason, got)
			}
			again, _ := source.Preview(t.Context(), s.stored, test.request)
			if diff := cmp.Diff(got, again); diff != "" || before != fmt.Sprint(s.stored.Balancers, *s.stored.Report.Settings) {
				t.Errorf("the preview has changed what it was given, or a second one differs:\n%s", diff)
			}
		})
	}
}

func TestALaterNodeHasOnlyTheRoomThatIsLeft(t *testing.T) {
	s := newShop(3, 2)
	s.keepApart(corev1.LabelHostname)
	s.addBudget(1)
	got, err := s.source().Preview(t.Context(), s.stored, view.PreviewRequest{Nodes: []string{"node-1", "node-2", "node-1"}})
	if err != nil || len(got.Items) != 2 || got.Items[0].Verdict != view.Clean || got.Items[1].Verdict != view.Clean {
		t.Errorf("with one pod left serving, it gives %v:\n%s", err, got)
	}
	got, err = s.source().Preview(t.Context(), s.stored, view.PreviewRequest{Nodes: []string{"node-1", "node-2", "node-3"}})
	if err != nil || got.Items[0].Verdict != view.Clean || got.Items[1].Verdict != view.Blocked {
		t.Errorf("with no node left, it gives %v:\n%s", err, got)
	}
}

func TestARequestAtFaultSaysSo(t *testing.T) {
	s := newShop(1, 1)
	for want, requests := range map[error][]view.PreviewRequest{
		view.ErrNotFound: {{Nodes: []string{"node-9"}}, {Nodes: []string{""}}, {Namespace: "other", Workload: "deployment/cart"}},
		view.ErrTooMany:  {{Nodes: make([]string, 101)}},
	} {
		for _, request := range requests {
			if _, err := s.source().Preview(t.Context(), s.stored, request); !errors.Is(err, want) {
				t.Errorf("%v gives %v", request, err)
			}
		}
	}
}
