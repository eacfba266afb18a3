package snapshot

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
)

func TestWhoExcludesANode(t *testing.T) {
	for value, want := range map[string]model.Owner{"offramp": model.Ours, "true": model.Theirs, "": model.Theirs, "karpenter": model.Theirs, "false": model.Nobody} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelNodeExcludeBalancers: value}}}
		if got := Node(node, &settings.Settings{}, time.Now()).Exclusion; got != want {
			t.Errorf("with the value %q the owner is %d, not %d", value, got, want)
		}
	}
}

func TestOnlyAValidAnnotationOverridesTheCordonMode(t *testing.T) {
	for value, want := range map[string]settings.CordonMode{"on-drain": settings.CordonOnDrain, "never": settings.CordonImmediately} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.CordonAnnotation: value}}}
		if got := Node(node, new(settings.Default()), time.Now()).CordonMode; got != want {
			t.Errorf("with the value %q the mode is %s", value, got)
		}
	}
}

func TestAServiceIsUnfoundUntilAllItsBalancersAreKnown(t *testing.T) {
	const aws = "a1-2.elb.eu-west-1.amazonaws.com"
	group := func(targetType string, of int32) v1alpha1.Balancer {
		return v1alpha1.Balancer{Spec: v1alpha1.BalancerSpec{Source: v1alpha1.SourceService, TargetType: targetType, Service: v1alpha1.ServiceRef{UID: "web", Balancers: of}}}
	}
	bound := group("ip", 0)
	bound.Spec.Source = v1alpha1.SourceBinding
	for name, test := range map[string]struct {
		hostname       string
		balancers      []v1alpha1.Balancer
		found, unfound int
	}{
		"not provisioned":               {"", nil, 0, 0},
		"not AWS's":                     {"lb.example.com", nil, 0, 0},
		"none known":                    {aws, nil, 0, 1},
		"one of two known":              {aws, []v1alpha1.Balancer{group("instance", 2)}, 1, 1},
		"both known":                    {aws, []v1alpha1.Balancer{group("instance", 2), group("instance", 2)}, 2, 0},
		"known, with ip targets":        {aws, []v1alpha1.Balancer{group("ip", 1)}, 1, 0},
		"known, with no target of ours": {aws, []v1alpha1.Balancer{group("alb", 1)}, 0, 0},
		"only a bound one known":        {aws, []v1alpha1.Balancer{bound}, 1, 1},
	} {
		service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{UID: "web"}, Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer}}
		service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: test.hostname}}
		s := newServiceIndex(new(settings.Default()), []*corev1.Service{service}, test.balancers, nil)
		if found := slices.Concat(s.common, s.byAddress["web"]); len(found) != test.found || len(s.unfound) != test.unfound {
			t.Errorf("%s: found %v, unfound %v", name, found, s.unfound)
		}
	}
}

func TestTheDataPlaneIsGuessedOnlyWhereItIsNotSet(t *testing.T) {
	for _, test := range []struct {
		plane  settings.DataPlane
		reason string
		skips  bool
	}{
		{settings.DataPlaneAuto, "CiliumIsUp", true}, {settings.DataPlaneAuto, "CalicoIsUp", true}, {settings.DataPlaneAuto, "RouteCreated", false},
		{settings.DataPlaneKubeProxy, "CiliumIsUp", false}, {settings.DataPlaneOther, "", true},
	} {
		node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeNetworkUnavailable, Reason: test.reason}}}}
		if Node(node, &settings.Settings{DataPlane: test.plane}, time.Now()).SkipsTerminating != test.skips {
			t.Errorf("%+v", test)
		}
	}
}

func TestAPodIsBehindTheBalancersOfItsHostPorts(t *testing.T) {
	s := newServiceIndex(new(settings.Default()), nil, []v1alpha1.Balancer{{Spec: v1alpha1.BalancerSpec{BalancerRef: v1alpha1.BalancerRef{ID: "edge"}, TargetType: "instance", Ports: []int32{80, 443}}}}, nil)
	for name, test := range map[string]struct {
		hostNetwork bool
		port        corev1.ContainerPort
		behind      bool
	}{
		"hostNetwork":       {true, corev1.ContainerPort{ContainerPort: 443}, true},
		"hostPort":          {false, corev1.ContainerPort{ContainerPort: 8080, HostPort: 80}, true},
		"its own network":   {false, corev1.ContainerPort{ContainerPort: 80}, false},
		"another host port": {true, corev1.ContainerPort{ContainerPort: 81}, false},
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{HostNetwork: test.hostNetwork, Containers: []corev1.Container{{Ports: []corev1.ContainerPort{test.port}}}}}
		if behind := s.pod(pod, &namespace{}).Behind; slices.Contains(behind, "edge") != test.behind {
			t.Errorf("with %s it is behind %v", name, behind)
		}
	}
}

func TestAPodsAddressesAndTrouble(t *testing.T) {
	waiting := func(reason string) corev1.ContainerStatus {
		return corev1.ContainerStatus{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}
	}
	for _, test := range []struct {
		status  corev1.ContainerStatus
		trouble string
	}{
		{waiting("CrashLoopBackOff"), "keeps crashing (CrashLoopBackOff)"},
		{corev1.ContainerStatus{RestartCount: 4}, "keeps crashing (CrashLoopBackOff)"},
		{corev1.ContainerStatus{RestartCount: 4, Ready: true}, ""},
		{waiting("ImagePullBackOff"), "cannot start (ImagePullBackOff)"},
		{waiting("ContainerCreating"), ""},
	} {
		pod := (&serviceIndex{settings: new(settings.Default())}).pod(&corev1.Pod{Status: corev1.PodStatus{
			ContainerStatuses: []corev1.ContainerStatus{test.status}, PodIPs: []corev1.PodIP{{IP: "10.0.0.1"}, {IP: "2600:1F14:0:0::00A"}},
		}}, &namespace{})
		if pod.Trouble != test.trouble || !slices.Equal(pod.Addresses, []string{"10.0.0.1", "2600:1f14::a"}) {
			t.Errorf("%+v gives %+v", test.status, pod)
		}
	}
}

func TestANamespaceProtectsOnlyItsTargets(t *testing.T) {
	service := func(name string, kind corev1.ServiceType) *corev1.Service {
		return &corev1.Service{ObjectMeta: metav1.ObjectMeta{UID: types.UID(name)}, Spec: corev1.ServiceSpec{Type: kind, Selector: map[string]string{"app": name}}}
	}
	s := newServiceIndex(new(settings.Default()),
		[]*corev1.Service{service("bound", corev1.ServiceTypeClusterIP), service("not-aws", corev1.ServiceTypeLoadBalancer)},
		[]v1alpha1.Balancer{{Spec: v1alpha1.BalancerSpec{TargetType: "ip", Service: v1alpha1.ServiceRef{UID: "bound"}}}}, nil)
	for _, test := range []struct {
		app, own             string
		namespace, protected bool
	}{
		{"bound", "", true, true}, {"bound", "yes", true, true}, {"bound", "true", false, true},
		{"bound", "", false, false}, {"bound", "false", true, false}, {"not-aws", "", true, false}, {"worker", "", true, false},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": test.app}}, Spec: corev1.PodSpec{Containers: []corev1.Container{{}}}}
		if test.own != "" {
			pod.Labels[v1alpha1.ProtectLabel] = test.own
		}
		if s.pod(pod, &namespace{protected: test.namespace}).OptedOut == test.protected {
			t.Errorf("%+v", test)
		}
	}
}

func TestARolloutsOtherRevisionsAreProtectedButServeNothing(t *testing.T) {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{UID: "active"}, Spec: corev1.ServiceSpec{Selector: map[string]string{"app": "cart", rolloutHash: "green"}}}
	s := newServiceIndex(new(settings.Default()), []*corev1.Service{service},
		[]v1alpha1.Balancer{{Spec: v1alpha1.BalancerSpec{TargetType: "ip", Service: v1alpha1.ServiceRef{UID: "active"}}}}, nil)
	for _, test := range []struct {
		app, revision       string
		behind, switchedOff int
	}{{"cart", "green", 1, 0}, {"cart", "blue", 0, 1}, {"cart", "", 0, 0}, {"shop", "blue", 0, 0}} {
		labels := map[string]string{"app": test.app, rolloutHash: test.revision}
		pod := s.pod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{}}}}, &namespace{protected: true})
		if len(pod.Behind) != test.behind || len(pod.SwitchedOff) != test.switchedOff || pod.OptedOut != (len(pod.BalancerKeys()) == 0) {
			t.Errorf("%+v gives %+v", test, pod)
		}
	}
}

func TestAPodsWorkload(t *testing.T) {
	owned := func(kind, name string) []metav1.OwnerReference {
		return []metav1.OwnerReference{{Kind: kind, Name: name, Controller: new(true)}}
	}
	for want, pod := range map[string]metav1.ObjectMeta{
		"deployment/cart": {GenerateName: "cart-7d9-", Labels: map[string]string{"pod-template-hash": "7d9"}},
		"rollout/cart":    {GenerateName: "cart-7d9-", Labels: map[string]string{"rollouts-pod-template-hash": "7d9"}},
		"replicaset/a-":   {GenerateName: "a--", OwnerReferences: owned("ReplicaSet", "a-")},
		"statefulset/db":  {GenerateName: "db-", OwnerReferences: owned("StatefulSet", "db")},
		"pod/bare":        {Name: "bare"},
	} {
		if got := WorkloadOf(&corev1.Pod{ObjectMeta: pod}); got != want {
			t.Errorf("%s is called %s", want, got)
		}
	}
}
