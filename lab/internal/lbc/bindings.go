package lbc

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

const bindingKind = "TargetGroupBinding"

// definition checks only what the imitation cannot do without, and keeps the rest.
const definition = `{
  "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
  "metadata": {"name": "targetgroupbindings.%[1]s"},
  "spec": {
    "group": %[1]q, "scope": "Namespaced", "names": {"plural": "targetgroupbindings", "kind": "TargetGroupBinding"},
    "versions": [{"name": %[2]q, "served": true, "storage": true, "schema": {"openAPIV3Schema": {
      "type": "object", "required": ["spec"],
      "properties": {"spec": {
        "type": "object", "x-kubernetes-preserve-unknown-fields": true, "required": ["targetGroupARN", "serviceRef"],
        "properties": {
          "targetGroupARN": {"type": "string"},
          "targetType": {"type": "string", "enum": ["instance", "ip"]},
          "serviceRef": {
            "type": "object", "required": ["name", "port"],
            "properties": {"name": {"type": "string"}, "port": {"x-kubernetes-int-or-string": true}}
          }
        }
      }}
    }}}]
  }
}`

type binding struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              bindingSpec `json:"spec"`
}

type bindingSpec struct {
	TargetGroupARN string                `json:"targetGroupARN"`
	TargetType     string                `json:"targetType,omitempty"`
	IPAddressType  string                `json:"ipAddressType,omitempty"`
	ServiceRef     serviceRef            `json:"serviceRef"`
	NodeSelector   *metav1.LabelSelector `json:"nodeSelector,omitempty"`
}

type serviceRef struct {
	Name string             `json:"name"`
	Port intstr.IntOrString `json:"port"`
}

// Bindings is a cache of one flavour's TargetGroupBindings. It is empty while their CRD is absent.
type Bindings struct {
	config Config
	store  atomic.Pointer[cache.Store]

	// decoded has them as of a version of the store.
	mu      sync.Mutex
	version string
	decoded []binding
}

// Bound is a listener whose target group is bound to a Service.
type Bound struct {
	cloud.Entrance
	// Service is NAMESPACE/NAME.
	Service string
}

func newBindings(config Config) *Bindings { return &Bindings{config: config} }

// Bound lists them in no order.
func (b *Bindings) Bound() (all []Bound) {
	for _, one := range b.list() {
		if group, found := b.config.Cloud.TargetGroupWithARN(one.Spec.TargetGroupARN); found {
			if entrance, used := group.Entrance(); used {
				all = append(all, Bound{Entrance: entrance, Service: one.Namespace + "/" + one.Spec.ServiceRef.Name})
			}
		}
	}
	return all
}

func (b *Bindings) define(ctx context.Context) error {
	resource := b.config.Flavour.Bindings
	return b.applyDefinition(ctx, fmt.Appendf(nil, definition, resource.Group, resource.Version))
}

func (b *Bindings) applyDefinition(ctx context.Context, text []byte) error {
	var crd unstructured.Unstructured
	if err := crd.UnmarshalJSON(text); err != nil {
		return err
	}
	definitions := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	_, err := b.config.Dynamic.Resource(definitions).Apply(ctx, crd.GetName(), &crd, metav1.ApplyOptions{FieldManager: "lab", Force: true})
	return err
}

func (b *Bindings) watching() bool { return b.store.Load() != nil }

func (b *Bindings) watch(ctx context.Context) error {
	store, err := b.storeOf(ctx, b.config.Flavour.Bindings)
	if err == nil {
		b.store.Store(&store)
	}
	return err
}

// storeOf returns once the CRD is served.
func (b *Bindings) storeOf(ctx context.Context, resource schema.GroupVersionResource) (cache.Store, error) {
	err := sandbox.Eventually(ctx, time.Minute, func(ctx context.Context) error {
		_, err := b.config.Dynamic.Resource(resource).List(ctx, metav1.ListOptions{})
		return err
	})
	if err != nil {
		return nil, err
	}
	informer := dynamicinformer.NewFilteredDynamicInformer(b.config.Dynamic, resource, metav1.NamespaceAll, 0, nil, nil).Informer()
	go informer.RunWithContext(ctx)
	return informer.GetStore(), nil
}

func (b *Bindings) list() []binding {
	store := b.store.Load()
	if store == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if version := (*store).LastStoreSyncResourceVersion(); version == "" || version != b.version {
		b.version, b.decoded = version, decodeAll[binding](*store)
	}
	return b.decoded
}

func decodeAll[T binding | gatewayObject](store cache.Store) (all []T) {
	for _, object := range store.List() {
		var one T
		if runtime.DefaultUnstructuredConverter.FromUnstructured(object.(*unstructured.Unstructured).Object, &one) == nil {
			all = append(all, one)
		}
	}
	return all
}

func (b *Bindings) apply(ctx context.Context, one binding) error {
	resource := b.config.Flavour.Bindings
	one.APIVersion, one.Kind = resource.GroupVersion().String(), bindingKind
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&one)
	if err != nil {
		return err
	}
	_, err = b.config.Dynamic.Resource(resource).Namespace(one.Namespace).
		Apply(ctx, one.Name, &unstructured.Unstructured{Object: object}, metav1.ApplyOptions{FieldManager: "lab", Force: true})
	return err
}
