package snapshot

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/kube/podcache"
)

// Selections has the pods to watch: those with a preset's labels or ours, and those of each Service with a balancer.
func (o *Observer) Selections(ctx context.Context) (sets.Set[podcache.Selection], error) {
	index, err := o.indexServices(ctx)
	if err != nil {
		return nil, err
	}
	wanted, namespaces := sets.New[podcache.Selection](), o.Settings.IngressNamespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		for _, selector := range index.marks {
			wanted.Insert(podcache.Selection{Namespace: namespace, Selector: selector.String()})
		}
	}
	for _, service := range index.services {
		if selector := anyRevision(service); len(selector) > 0 && o.Settings.Covers(service.Namespace) {
			wanted.Insert(podcache.Selection{Namespace: service.Namespace, Selector: selector.String()})
		}
	}
	return wanted, nil
}

// PodFollower keeps an Observer's pods in step with the Services, on every replica. A manager starts it with its
// caches, and starts nothing else until the pods are there.
type PodFollower struct {
	// Cache is the manager's.
	cache.Cache
	Observer *Observer
}

// GetCache is how a manager knows a cache.
func (f PodFollower) GetCache() cache.Cache { return f }

// WaitForCacheSync returns false if ctx ends first.
func (f PodFollower) WaitForCacheSync(ctx context.Context) bool {
	return wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) {
		return f.Observer.Pods.Synced(), nil
	}) == nil
}

// Start runs until ctx ends.
func (f PodFollower) Start(ctx context.Context) error {
	changed := make(chan struct{}, 1)
	nudge := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	for kind, onUpdate := range map[client.Object]func(before, after any){
		&corev1.Service{}: func(_, after any) { nudge(after) },
		// A Balancer's Service never changes.
		&v1alpha1.Balancer{}: nil,
	} {
		informer, err := f.GetInformer(ctx, kind, cache.BlockUntilSynced(false))
		if err == nil {
			_, err = informer.AddEventHandler(
				toolscache.ResourceEventHandlerFuncs{AddFunc: nudge, UpdateFunc: onUpdate, DeleteFunc: nudge})
		}
		if err != nil {
			return err
		}
	}
	if !f.Cache.WaitForCacheSync(ctx) {
		return nil
	}
	for {
		wanted, err := f.Observer.Selections(ctx)
		if err != nil {
			return err
		}
		f.Observer.Pods.Follow(ctx, wanted)
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		}
	}
}
