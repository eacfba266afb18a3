package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/internal/kube/marks"
)

// pageSize keeps a large cluster's lists out of memory.
const pageSize = 100

// Cluster reads an Inventory from the API server. It leaves AWS's part to the caller.
type Cluster struct {
	// Shared has the Nodes and Services, and may be a cache. Kube has the rest, and must page.
	Shared, Kube client.Reader
	// Namespaces limits what Kube is asked for. Empty means all.
	Namespaces []string
	// ConfigMapNamespaces does the same for ConfigMaps.
	ConfigMapNamespaces []string
}

// Read takes the balancers that are known, since a binding can lead to any kind of Service.
func (c Cluster) Read(ctx context.Context, balancers []v1alpha1.BalancerSpec) (Inventory, error) {
	inventory := Inventory{Balancers: balancers}
	var nodes corev1.NodeList
	var services corev1.ServiceList
	if err := errors.Join(c.Shared.List(ctx, &services, client.UnsafeDisableDeepCopy),
		c.Shared.List(ctx, &nodes, client.UnsafeDisableDeepCopy)); err != nil {
		return inventory, fmt.Errorf("list Services and Nodes: %w", err)
	}
	inventory.Nodes = countNodes(nodes.Items)
	if err := c.readRouting(ctx, &inventory); err != nil {
		return inventory, err
	}
	fronted := inventory.addFronted(services.Items)
	namespaces := c.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		for _, list := range []client.ObjectList{
			&appsv1.DeploymentList{}, &appsv1.DaemonSetList{}, &appsv1.StatefulSetList{}, &batchv1.JobList{},
			&batchv1.CronJobList{},
			&policyv1.PodDisruptionBudgetList{}, &autoscalingv2.HorizontalPodAutoscalerList{},
		} {
			err := c.each(ctx, list, namespace, func(object client.Object) {
				inventory.addIfItMatters(object, fronted[object.GetNamespace()])
			})
			if err != nil {
				return inventory, err
			}
		}
	}
	return inventory, c.readOptions(ctx, &inventory)
}

// readRouting goes on without a kind that the cluster lacks, or that may not be listed.
func (c Cluster) readRouting(ctx context.Context, inventory *Inventory) error {
	bindings := func(apiVersion string) client.ObjectList {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(schema.FromAPIVersionAndKind(apiVersion, "TargetGroupBindingList"))
		return list
	}
	for _, kind := range []struct {
		name string
		list client.ObjectList
	}{
		{"Namespace", &corev1.NamespaceList{}},
		{"TargetGroupBinding", bindings("elbv2.k8s.aws/v1beta1")}, {"TargetGroupBinding", bindings("eks.amazonaws.com/v1")},
	} {
		var unreadable error
		err := c.each(ctx, kind.list, metav1.NamespaceAll, func(object client.Object) {
			if raw, is := object.(*unstructured.Unstructured); is {
				text, err := raw.MarshalJSON()
				object = &targetGroupBinding{}
				unreadable = cmp.Or(unreadable, err, json.Unmarshal(text, object))
			}
			inventory.add(object)
		})
		if apierrors.IsForbidden(err) {
			inventory.skipped.add(kind.name, "", "(all)", "you may not list them.")
		} else if err = cmp.Or(err, unreadable); !meta.IsNoMatchError(err) && client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// addFronted keeps the Services that are behind a balancer, and returns them by namespace.
func (i *Inventory) addFronted(services []corev1.Service) map[string][]*corev1.Service {
	named, fronted := map[client.ObjectKey]bool{}, map[string][]*corev1.Service{}
	for _, b := range i.Balancers {
		named[client.ObjectKey{Namespace: b.Service.Namespace, Name: b.Service.Name}] = true
	}
	for _, b := range i.Bindings {
		named[client.ObjectKey{Namespace: b.Namespace, Name: b.Service}] = true
	}
	for n := range services {
		service := &services[n]
		if _, owned := frontOf(service); owned || named[client.ObjectKeyFromObject(service)] {
			i.Services, fronted[service.Namespace] = append(i.Services, *service), append(fronted[service.Namespace], service)
		}
	}
	return fronted
}

func (c Cluster) each(ctx context.Context, empty client.ObjectList, namespace string, take func(client.Object)) error {
	for next := ""; ; {
		page := empty.DeepCopyObject().(client.ObjectList)
		if err := c.Kube.List(ctx, page, client.InNamespace(namespace), client.Limit(pageSize),
			client.Continue(next)); err != nil {
			return fmt.Errorf("read the cluster: %w", err)
		}
		err := meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			take(item.(client.Object))
			return nil
		})
		if next = page.GetContinue(); next == "" || err != nil {
			return err
		}
	}
}

// readOptions gets only the ConfigMaps that ingress-nginx names.
func (c Cluster) readOptions(ctx context.Context, inventory *Inventory) error {
	for i := range inventory.Workloads {
		named := inventory.Workloads[i].nginxConfig()
		if named.name == "" || len(validation.IsDNS1123Subdomain(named.name)) > 0 {
			continue
		}
		if len(c.ConfigMapNamespaces) > 0 && !slices.Contains(c.ConfigMapNamespaces, named.namespace) {
			inventory.unread = append(inventory.unread, named)
			continue
		}
		// One that does not exist leaves nginx with its defaults.
		options := corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: named.namespace, Name: named.name}}
		if err := c.Kube.Get(ctx, client.ObjectKeyFromObject(&options), &options); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("read %s: %w", named, err)
		}
		inventory.ConfigMaps = append(inventory.ConfigMaps, options)
	}
	return nil
}

func countNodes(nodes []corev1.Node) (count Nodes) {
	zones := map[string]bool{}
	for i := range nodes {
		if node := &nodes[i]; notice.InstanceID(node.Spec.ProviderID) != "" {
			count.All, zones[node.Labels[corev1.LabelTopologyZone]] = count.All+1, true
			if marks.IsSpot(node) {
				count.Spot++
			}
		}
	}
	count.Zones = len(zones)
	return count
}

// addIfItMatters keeps the workloads that matter, and the other objects of a namespace that has a balancer.
func (i *Inventory) addIfItMatters(object client.Object, fronted []*corev1.Service) {
	w, isWorkload := WorkloadOf(object)
	if isWorkload && w.matters(fronted) || !isWorkload && len(fronted) > 0 {
		object.SetManagedFields(nil)
		i.add(object)
	}
}
