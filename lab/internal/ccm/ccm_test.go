package ccm

import (
	"context"
	"log/slog"
	"net"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
)

func unreachable(context.Context, int32) (net.Conn, error) { return nil, net.ErrClosed }

// Were the imitation to repair a deregistration by itself, the lab could not notice a registration that offramp forgot.
func TestADeregisteredNodeReturnsOnlyWhenTheSetOfNodesChanges(t *testing.T) {
	for name, test := range map[string]struct {
		change func(other *corev1.Node)
		want   []string
	}{
		"nothing happens":         {func(*corev1.Node) {}, []string{"other"}},
		"another is cordoned":     {func(n *corev1.Node) { n.Spec.Unschedulable = true }, []string{"other"}},
		"another is tainted":      {func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: scaleDownTaint}} }, []string{"other"}},
		"another is not excluded": {func(n *corev1.Node) { n.Labels = map[string]string{corev1.LabelNodeExcludeBalancers: "false"} }, []string{"other"}},
		"another is excluded":     {func(n *corev1.Node) { n.Labels = map[string]string{corev1.LabelNodeExcludeBalancers: ""} }, []string{"taken out"}},
	} {
		t.Run(name, func(t *testing.T) {
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			aws, err := cloud.Start(cloud.Options{})
			must(err)
			defer aws.Close()
			nodes, services := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil), cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
			c := &Controller{
				config: Config{Cloud: aws, Log: slog.New(slog.DiscardHandler)}, due: map[types.UID]bool{}, balancers: map[types.UID]*Balancer{},
				nodes: corelisters.NewNodeLister(nodes), services: corelisters.NewServiceLister(services),
			}
			node := func(name string) *corev1.Node {
				n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: aws.Launch(unreachable, nil)}}
				must(nodes.Add(n))
				return n
			}
			takenOut, other := node("taken out"), node("other")
			service := &corev1.Service{
				ObjectMeta: metav1.ObjectMeta{UID: "0123456789abcdef0123456789abcdef", Annotations: map[string]string{"service.beta.kubernetes.io/aws-load-balancer-type": "nlb"}},
				Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 80, NodePort: 30080}}},
				Status:     corev1.ServiceStatus{LoadBalancer: corev1.LoadBalancerStatus{Ingress: []corev1.LoadBalancerIngress{{}}}},
			}
			must(services.Add(service))
			c.serviceChanged(nil, service)
			c.sync(t.Context())
			b := c.Balancers()[0]
			b.Deregister(takenOut.Spec.ProviderID)

			changed := other.DeepCopy()
			test.change(changed)
			must(nodes.Update(changed))
			c.nodeChanged(other, changed)
			c.sync(t.Context())
			var got []string
			for _, id := range b.Registered() {
				got = append(got, map[string]string{takenOut.Spec.ProviderID: takenOut.Name, other.Spec.ProviderID: other.Name}[id])
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("registered (-want +got)\n%s", diff)
			}
		})
	}
}
