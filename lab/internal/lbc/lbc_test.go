package lbc

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/informers"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
)

const first, second, third = "10.244.1.2", "10.244.2.2", "10.244.3.2"

// Were the imitation to repair a deregistration by itself, the lab could not notice a registration that offramp forgot.
func TestADeregisteredAddressReturnsOnlyWhenTheEndpointsChange(t *testing.T) {
	f := newFixture(t, cloud.IPv4Targets)
	f.setEndpoints(ready(first), ready(second))
	f.wantAfterSync(first, second)
	f.group.Deregister(cloud.Target{ID: first, Port: 8080})
	f.wantAfterSync(second)
	f.setEndpoints(ready(first), ready(second), discoveryv1.Endpoint{Addresses: []string{third}})
	f.wantAfterSync(second)
	f.setEndpoints(ready(first), ready(second), ready(third))
	f.wantAfterSync(first, second, third)
}

func TestEvenTheLastTerminatingPodIsDeregisteredAtOnce(t *testing.T) {
	f := newFixture(t, cloud.IPv4Targets)
	f.setEndpoints(ready(first))
	f.wantAfterSync(first)
	f.setEndpoints(discoveryv1.Endpoint{Addresses: []string{first}, Conditions: discoveryv1.EndpointConditions{Serving: new(true), Terminating: new(true)}})
	f.wantAfterSync()
}

func TestWhichNodesAreTargets(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*corev1.Node)
		stays  bool
	}{
		"cordoned":               {func(n *corev1.Node) { n.Spec.Unschedulable = true }, true},
		"labelled, though false": {func(n *corev1.Node) { n.Labels = map[string]string{corev1.LabelNodeExcludeBalancers: "false"} }, false},
		"tainted by Karpenter":   {func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: "karpenter.sh/disrupted"}} }, false},
		"not Ready":              {func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionFalse }, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, cloud.InstanceTargets)
			id := f.config.Cloud.Launch(func(context.Context, int32) (net.Conn, error) { return nil, net.ErrClosed }, nil)
			node := &corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: "node"}, Spec: corev1.NodeSpec{ProviderID: "aws:///zone/" + id},
				Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
			}
			f.must(f.config.Informers.Core().V1().Nodes().Informer().GetStore().Add(node))
			f.wantAfterSync(id)
			if test.change(node); test.stays {
				f.wantAfterSync(id)
			} else {
				f.wantAfterSync()
			}
		})
	}
}

func TestEachFlavourTakesItsOwnServices(t *testing.T) {
	const prefix = "service.beta.kubernetes.io/aws-load-balancer-"
	annotated := func(annotations map[string]string) corev1.Service {
		return corev1.Service{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}}
	}
	for name, test := range map[string]struct {
		service corev1.Service
		// want has a cluster tag and a target type for each flavour that takes it.
		want []string
	}{
		"the cloud controller's": {annotated(map[string]string{prefix + "type": "nlb"}), nil},
		"external, with no type": {annotated(map[string]string{prefix + "type": "external"}), nil},
		"external, by instance":  {annotated(map[string]string{prefix + "type": "external", prefix + "nlb-target-type": "instance"}), []string{"elbv2.k8s.aws/cluster", "instance"}},
		"nlb-ip":                 {annotated(map[string]string{prefix + "type": "nlb-ip"}), []string{"elbv2.k8s.aws/cluster", "ip"}},
		"the controller's class": {corev1.Service{Spec: corev1.ServiceSpec{LoadBalancerClass: new("service.k8s.aws/nlb")}}, []string{"elbv2.k8s.aws/cluster", "instance"}},
		"Auto Mode's class":      {corev1.Service{Spec: corev1.ServiceSpec{LoadBalancerClass: new("eks.amazonaws.com/nlb")}}, []string{"eks:eks-cluster-name", "ip"}},
	} {
		var got []string
		test.service.Spec.Ports = []corev1.ServicePort{{Port: 80}}
		for _, flavour := range []Flavour{OpenSource, AutoMode} {
			if c := (&Controller{config: Config{Flavour: flavour, ClusterName: "lab"}}); c.takesService(&test.service) {
				group := c.serviceModel(&test.service).listeners[0].group
				for key, value := range group.Tags {
					if value == "lab" {
						got = append(got, key, group.TargetType.String())
					}
				}
			}
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s (-want +got)\n%s", name, diff)
		}
	}
}

// fixture is a controller with one binding. It syncs only when told to.
type fixture struct {
	*Controller
	t     *testing.T
	group cloud.TargetGroup
}

func newFixture(t *testing.T, targetType cloud.TargetType) *fixture {
	f := &fixture{t: t}
	aws, err := cloud.Start(cloud.Options{})
	f.must(err)
	t.Cleanup(aws.Close)
	f.group, err = aws.CreateTargetGroup(cloud.GroupSpec{Name: "web", Port: 1, TargetType: targetType})
	f.must(err)
	// The informers are never started: the test fills their stores.
	factory := informers.NewSharedInformerFactory(nil, 0)
	f.Controller = newController(Config{Flavour: OpenSource, Cloud: aws, Informers: factory, Log: slog.New(slog.DiscardHandler)})
	f.must(factory.Core().V1().Services().Informer().GetStore().Add(&corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "http", Port: 80, NodePort: 30080}}},
	}))
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func ready(ip string) discoveryv1.Endpoint {
	return discoveryv1.Endpoint{Addresses: []string{ip}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}}
}

func (f *fixture) setEndpoints(endpoints ...discoveryv1.Endpoint) {
	f.must(f.config.Informers.Discovery().V1().EndpointSlices().Informer().GetStore().Update(&discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Namespace: "default", Name: "web", Labels: map[string]string{discoveryv1.LabelServiceName: "web"}},
		AddressType: discoveryv1.AddressTypeIPv4, Endpoints: endpoints,
		Ports: []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(8080))}},
	}))
}

func (f *fixture) wantAfterSync(want ...string) {
	f.t.Helper()
	f.syncMembers([]binding{{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", UID: "binding"},
		Spec:       bindingSpec{TargetGroupARN: f.group.ARN(), ServiceRef: serviceRef{Name: "web", Port: intstr.FromString("http")}},
	}})
	var got []string
	for _, target := range f.group.Registered() {
		got = append(got, target.ID)
	}
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Errorf("registered (-want +got)\n%s", diff)
	}
}
