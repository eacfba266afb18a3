package snapshot

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// PodCaches together hold the ingress pods. A label selector cannot say "or", so each preset has its own.
type PodCaches []cache.Cache

// List returns each pod once. The pods are shared, and must not be changed.
func (caches PodCaches) List(ctx context.Context, options ...client.ListOption) ([]*corev1.Pod, error) {
	var pods []*corev1.Pod
	seen := map[types.UID]bool{}
	for _, c := range caches {
		var list corev1.PodList
		if err := c.List(ctx, &list, append(options, client.UnsafeDisableDeepCopy)...); err != nil {
			return nil, fmt.Errorf("list ingress pods: %w", err)
		}
		for i := range list.Items {
			if pod := &list.Items[i]; !seen[pod.UID] {
				seen[pod.UID], pods = true, append(pods, pod)
			}
		}
	}
	return pods, nil
}

// Get reads a pod from the first cache that has it.
func (caches PodCaches) Get(ctx context.Context, key client.ObjectKey, pod *corev1.Pod) (err error) {
	for _, c := range caches {
		if err = c.Get(ctx, key, pod); !apierrors.IsNotFound(err) {
			break
		}
	}
	return err
}

// Watch has a controller follow every ingress pod.
func (caches PodCaches) Watch(b *builder.Builder, h handler.EventHandler) *builder.Builder {
	for _, c := range caches {
		b = b.WatchesRawSource(source.Kind[client.Object](c, &corev1.Pod{}, h))
	}
	return b
}
