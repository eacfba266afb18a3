package balancer

import (
	"context"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/offramp-dev/offramp/controllers/internal/wake"
)

// bindingResources are those of the AWS Load Balancer Controller and of EKS Auto Mode.
var bindingResources = []schema.GroupVersionResource{
	{Group: "elbv2.k8s.aws", Version: "v1beta1", Resource: "targetgroupbindings"},
	{Group: "eks.amazonaws.com", Version: "v1", Resource: "targetgroupbindings"},
}

// binding is what discovery needs of a TargetGroupBinding.
type binding struct {
	service client.ObjectKey
	arn     string
}

// bindingWatch follows one kind of binding. The manager's cache would not start without
// the CRD; this one finds nothing, and asks again at least once a minute.
type bindingWatch struct {
	informer toolscache.SharedIndexInformer
	// absent is set once the API server has said that it has no such kind.
	absent atomic.Bool
}

func newBindingWatch(kube dynamic.Interface, resource schema.GroupVersionResource) *bindingWatch {
	return &bindingWatch{
		informer: dynamicinformer.NewFilteredDynamicInformer(kube, resource, metav1.NamespaceAll, 0, nil, nil).Informer(),
	}
}

func (w *bindingWatch) source() source.Source {
	return source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		changed := func() { queue.Add(wake.OneKey()[0]) }
		err := w.informer.SetWatchErrorHandlerWithContext(
			func(ctx context.Context, reflector *toolscache.Reflector, err error) {
				if !apierrors.IsNotFound(err) {
					toolscache.DefaultWatchErrorHandler(ctx, reflector, err)
				} else if !w.absent.Swap(true) {
					changed()
				}
			})
		if err != nil {
			return err
		}
		go w.informer.RunWithContext(ctx)
		return (&source.Informer{Informer: w.informer, Handler: wake.Always()}).Start(ctx, queue)
	})
}

// list reports whether the answer is known yet.
func (w *bindingWatch) list() (found []binding, known bool) {
	known = w.informer.HasSynced() || w.absent.Load()
	for _, item := range w.informer.GetStore().List() {
		object := item.(*unstructured.Unstructured)
		field := func(path ...string) string {
			value, _, _ := unstructured.NestedString(object.Object, append([]string{"spec"}, path...)...)
			return value
		}
		service := client.ObjectKey{Namespace: object.GetNamespace(), Name: field("serviceRef", "name")}
		b := binding{service, field("targetGroupARN")}
		// We have no credentials for a group in another account.
		if b.arn != "" && field("iamRoleArnToAssume") == "" {
			found = append(found, b)
		}
	}
	return found, known
}
