package controllers

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/offramp-dev/offramp/internal/kube/snapshot"
)

const nodesPerPage = 100

// newInformer lists Nodes in pages, and slims each page as it arrives. Where the API server cannot stream a list, an
// informer would otherwise hold every Node whole, which takes more memory than all that offramp keeps.
func newInformer(
	source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers,
) toolscache.SharedIndexInformer {
	if _, isNode := kind.(*corev1.Node); isNode {
		whole := toolscache.ToListerWatcherWithContext(source)
		source = &toolscache.ListWatch{
			WatchFuncWithContext: whole.WatchWithContext,
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				// The API server does not page a list of a given version.
				page, err := whole.ListWithContext(ctx, metav1.ListOptions{Limit: nodesPerPage, Continue: options.Continue})
				if nodes, ok := page.(*corev1.NodeList); ok && err == nil {
					for i := range nodes.Items {
						_, _ = snapshot.SlimNode(&nodes.Items[i])
					}
				}
				return page, err
			},
		}
	}
	return toolscache.NewSharedIndexInformer(source, kind, resync, indexers)
}
