package bench

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

const (
	// mostTargets is AWS's quota for one balancer.
	mostTargets = 1000
	drainingFor = 3 * time.Second
	// fleetSettings shortens only what AWS itself would make us wait for.
	fleetSettings = "settings: {settle: {clb: 2s, nlb: 3s}}"
)

// fleet is a cluster of bare API objects: Nodes with no kubelet, behind balancers that no controller owns and that carry no traffic.
type fleet struct {
	*stage.Stage
	// ids has the instances, by the number in their Nodes' names.
	ids       []string
	balancers []*cloud.Balancer
}

func newFleet(ctx context.Context, replicas, nodes, balancers int) (*fleet, error) {
	st, err := start(ctx, fmt.Sprintf("{nodes: 1, cloud: {foreign: 3}, offramp: {replicas: %d, defaultLease: true, %s}}", replicas, fleetSettings), stage.Options{With: stage.WithOfframp})
	if err != nil {
		return nil, err
	}
	f := &fleet{Stage: st}
	st.CloudController.Pause(true)
	if err := errors.Join(f.growNodes(ctx, nodes), f.growBalancers(ctx, balancers)); err != nil {
		st.Close()
		return nil, err
	}
	return f, nil
}

func nodeName(i int) string { return fmt.Sprintf("ip-10-%d-%d-1.ec2.internal", i/250, i%250) }

// each keeps the API server busy, and no more.
func each(from, to int, do func(i int) error) error {
	var all errgroup.Group
	all.SetLimit(8)
	for i := from; i < to; i++ {
		all.Go(func() error { return do(i) })
	}
	return all.Wait()
}

func (f *fleet) growNodes(ctx context.Context, to int) error {
	from := len(f.ids)
	for range to - from {
		f.ids = append(f.ids, f.Cloud.Launch(func(context.Context, int32) (net.Conn, error) {
			conn, _ := net.Pipe()
			return conn, nil
		}, nil))
	}
	err := errors.Join(f.Group.Add(f.ids[from:]...), each(from, to, func(i int) error { return f.Kube.Create(ctx, bareNode(nodeName(i), f.ids[i])) }))
	return errors.Join(err, f.register(ctx))
}

// bareNode is of an EKS node's size, most of which is its list of images.
func bareNode(name, id string) *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelTopologyZone: cloud.Zone, corev1.LabelHostname: name}, Annotations: map[string]string{}},
		Spec:       corev1.NodeSpec{ProviderID: "aws:///" + cloud.Zone + "/" + id},
	}
	node.Status.Allocatable = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourcePods: resource.MustParse("58")}
	node.Status.Capacity = node.Status.Allocatable
	for i := range 18 {
		node.Labels[fmt.Sprint("example.com/label-", i)] = fmt.Sprint("value-", i)
	}
	for i := range 4 {
		node.Annotations[fmt.Sprint("example.com/annotation-", i)] = id
	}
	for i := range 30 {
		image := fmt.Sprint("111122223333.dkr.ecr.example.com/team/service-", i)
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: []string{fmt.Sprintf("%s@sha256:%064d", image, i), image + ":v1.2.3"}, SizeBytes: 1 << 27})
	}
	for _, kind := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: kind, Status: corev1.ConditionFalse, Reason: "KubeletHasNo" + string(kind), Message: "the kubelet has none of that pressure"})
	}
	node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady"})
	return node
}

// growBalancers makes Classic balancers and NLBs in turn.
func (f *fleet) growBalancers(ctx context.Context, to int) (err error) {
	tags, listeners := cloud.Tags{"kubernetes.io/cluster/" + stage.ClusterName: "owned"}, []cloud.Listener{{Port: 80, InstancePort: 30080}}
	// With 20,000 targets, quicker checks would take the machine.
	check := cloud.HealthCheck{Interval: 5 * time.Minute}
	for i := len(f.balancers); i < to; i++ {
		var b *cloud.Balancer
		name := fmt.Sprint("bench-", i)
		if i%2 == 0 {
			b, err = f.Cloud.CreateClassic(cloud.ClassicSpec{Name: name, Tags: tags, Listeners: listeners, HealthCheck: check, Draining: true})
		} else {
			b, err = f.Cloud.CreateNetwork(cloud.NetworkSpec{Name: name, Tags: tags, Listeners: listeners, HealthCheck: check, DeregistrationDelay: drainingFor})
		}
		if err != nil {
			return err
		}
		f.balancers = append(f.balancers, b)
		service := &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: stage.IngressNamespace, Name: name},
			Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, LoadBalancerClass: new("example.com/bench"), Ports: []corev1.ServicePort{{Port: 80}}},
		}
		if err := errors.Join(f.register(ctx, b), f.Kube.Create(ctx, service)); err != nil {
			return err
		}
		service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: b.DNSName()}}
		if err := f.Kube.Status().Update(ctx, service); err != nil {
			return err
		}
	}
	return nil
}

// register fills the balancers that are named, or else all.
func (f *fleet) register(ctx context.Context, balancers ...*cloud.Balancer) error {
	if len(balancers) == 0 {
		balancers = f.balancers
	}
	running := slices.DeleteFunc(slices.Clone(f.ids), f.Cloud.Terminated)
	for _, b := range balancers {
		if err := b.Register(running[:min(len(running), mostTargets)]...); err != nil {
			return err
		}
		b.WarmUp(ctx)
	}
	return nil
}

// growPods adds pods that are none of offramp's concern.
func (f *fleet) growPods(ctx context.Context, count int) error {
	return each(0, count, func(i int) error {
		return f.Kube.Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: fmt.Sprint("app-", i), Labels: map[string]string{"app": fmt.Sprint("app-", i%300)}},
			Spec:       corev1.PodSpec{NodeName: nodeName(i % len(f.ids)), AutomountServiceAccountToken: new(false), Containers: []corev1.Container{{Name: "app", Image: "app"}}},
		})
	})
}

// awaitRest returns once offramp has read every balancer, taken its second look at them, and has its call budget back.
func (f *fleet) awaitRest(ctx context.Context) error {
	const restfulCalls, period = 8, 6 * time.Second
	began := time.Now()
	return sandbox.Eventually(ctx, 5*time.Minute, func(ctx context.Context) error {
		if time.Since(began) < 16*time.Second+period || countCalls(f.Cloud.CallsSince(time.Now().Add(-period)), balancing) > restfulCalls {
			return errors.New("offramp is still busy")
		}
		var list v1alpha1.BalancerList
		if err := f.Kube.List(ctx, &list); err != nil {
			return err
		}
		if read := slices.DeleteFunc(list.Items, func(b v1alpha1.Balancer) bool { return b.Status.Healthy == 0 }); len(read) != len(f.balancers) {
			return fmt.Errorf("%d balancers have been read", len(read))
		}
		return nil
	})
}

func (f *fleet) cordon(ctx context.Context, i int) error {
	return f.Kube.Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName(i)}}, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"unschedulable": true}}`)))
}
