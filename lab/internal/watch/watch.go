// Package watch gives informer events their types.
package watch

import "k8s.io/client-go/tools/cache"

// Informer is what client-go's and controller-runtime's informers have in common.
type Informer interface {
	AddEventHandler(cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error)
}

// Changes calls changed for each event, in order. before is nil for a new
// object, and after is nil for a deleted one.
func Changes[T any](informer Informer, changed func(before, after *T)) error {
	typed := func(object any) *T {
		if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
			object = tombstone.Obj
		}
		return object.(*T)
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { changed(nil, typed(object)) },
		UpdateFunc: func(before, after any) { changed(typed(before), typed(after)) },
		DeleteFunc: func(object any) { changed(typed(object), nil) },
	})
	return err
}
