package snapshot

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Versions tell how far the cache of each kind has come, so that what is worked out from it can be kept.
// One is nil where that cannot be told.
type Versions struct{ Nodes, Services, Balancers func() string }

// VersionsOf returns those of a cache.
func VersionsOf(ctx context.Context, from cache.Cache) (Versions, error) {
	var faults error
	of := func(kind client.Object) func() string {
		informer, err := from.GetInformer(ctx, kind)
		faults = errors.Join(faults, err)
		if shared, ok := informer.(toolscache.SharedInformer); ok {
			return shared.GetStore().LastStoreSyncResourceVersion
		}
		return nil
	}
	versions := Versions{Nodes: of(&corev1.Node{}), Services: of(&corev1.Service{}), Balancers: of(&v1alpha1.Balancer{})}
	return versions, faults
}

// versionOf is empty unless each kind's is known. Call it before a list, which is then at least as new.
func versionOf(kinds ...func() string) (all string) {
	for _, version := range kinds {
		if version == nil || version() == "" {
			return ""
		}
		all += version() + " "
	}
	return all
}
