package podcache

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// Selection is a label selector in one namespace, or in all of them if that is empty.
type Selection struct{ Namespace, Selector string }

// Source lists and watches a selection's pods.
type Source func(Selection) toolscache.ListerWatcher

// From is the Source of a client for the core API group.
func From(core rest.Interface) Source {
	return func(s Selection) toolscache.ListerWatcher {
		return toolscache.NewFilteredListWatchFromClient(core, "pods", s.Namespace, func(options *metav1.ListOptions) {
			options.LabelSelector = s.Selector
		})
	}
}

// watch is a reflector's store. An informer would keep a queue, a second store and five goroutines for each Service.
type watch struct {
	*Cache
	stop context.CancelFunc
	// The rest is under the Cache's lock. has is nil once the watch has been stopped.
	has    sets.Set[types.NamespacedName]
	synced bool
}

// Follow watches these selections and no others, until ctx ends.
func (c *Cache) Follow(ctx context.Context, wanted sets.Set[Selection]) {
	c.mu.Lock()
	var changes []change
	for selection := range wanted {
		if c.watches[selection] == nil {
			watching, stop := context.WithCancel(ctx)
			w := &watch{Cache: c, stop: stop, has: sets.New[types.NamespacedName]()}
			c.watches[selection] = w
			go toolscache.NewNamedReflector("pods with "+selection.Selector, c.source(selection), &corev1.Pod{}, w, 0).
				RunWithContext(watching)
		}
	}
	for selection, w := range c.watches {
		if !wanted.Has(selection) {
			w.stop()
			changes, w.has = append(changes, w.drop(w.has.UnsortedList()...)...), nil
			delete(c.watches, selection)
		}
	}
	c.unlockAndTell(changes)
}

// Synced reports whether every watch has had its first list.
func (c *Cache) Synced() bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, w := range c.watches {
		if !w.synced {
			return false
		}
	}
	return len(c.watches) > 0
}

// change has no before for a pod that has come, and no after for one that has gone.
type change struct{ before, after *corev1.Pod }

func (c *Cache) unlockAndTell(changes []change) {
	subscribers := c.subscribers
	c.mu.Unlock()
	for _, changed := range changes {
		for _, tell := range subscribers {
			tell(changed.before, changed.after)
		}
	}
}

// put needs the lock.
func (w *watch) put(pod *corev1.Pod) []change {
	key := client.ObjectKeyFromObject(pod)
	if w.has == nil {
		return nil
	}
	if w.pods[key] == nil {
		w.pods[key] = &entry{}
	}
	e := w.pods[key]
	if !w.has.Has(key) {
		w.has.Insert(key)
		e.watches++
	}
	before := e.pod
	if before != nil && !newer(pod, before) {
		return nil
	}
	w.replace(e, slim(pod))
	return []change{{before, e.pod}}
}

// drop needs the lock.
func (w *watch) drop(keys ...types.NamespacedName) (changes []change) {
	for _, key := range keys {
		if !w.has.Has(key) {
			continue
		}
		w.has.Delete(key)
		e := w.pods[key]
		if e.watches--; e.watches == 0 {
			changes = append(changes, change{before: e.pod})
			w.replace(e, nil)
			delete(w.pods, key)
		}
	}
	return changes
}

func (w *watch) Add(object any) error { return w.Update(object) }

func (w *watch) Update(object any) error {
	w.mu.Lock()
	w.unlockAndTell(w.put(object.(*corev1.Pod)))
	return nil
}

func (w *watch) Delete(object any) error {
	w.mu.Lock()
	w.unlockAndTell(w.drop(client.ObjectKeyFromObject(object.(*corev1.Pod))))
	return nil
}

func (w *watch) Replace(objects []any, _ string) error {
	w.mu.Lock()
	var changes []change
	gone := w.has.Clone()
	for _, object := range objects {
		pod := object.(*corev1.Pod)
		gone.Delete(client.ObjectKeyFromObject(pod))
		changes = append(changes, w.put(pod)...)
	}
	w.synced = true
	w.unlockAndTell(append(changes, w.drop(gone.UnsortedList()...)...))
	return nil
}

func (*watch) Resync() error { return nil }

// Transformer has the reflector slim each pod as it arrives, and not once the whole list is in memory.
func (*watch) Transformer() toolscache.TransformFunc {
	return func(object any) (any, error) { return slim(object.(*corev1.Pod)), nil }
}

// Watch has a controller follow every pod.
func (c *Cache) Watch(b *builder.Builder, h handler.EventHandler) *builder.Builder {
	start := func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		tell := func(before, after *corev1.Pod) {
			switch {
			case before == nil:
				h.Create(ctx, event.CreateEvent{Object: after}, queue)
			case after == nil:
				h.Delete(ctx, event.DeleteEvent{Object: before}, queue)
			default:
				h.Update(ctx, event.UpdateEvent{ObjectOld: before, ObjectNew: after}, queue)
			}
		}
		c.mu.Lock()
		c.subscribers = append(slices.Clip(c.subscribers), tell)
		c.mu.Unlock()
		for _, pod := range c.All() {
			tell(nil, pod)
		}
		return nil
	}
	return b.WatchesRawSource(source.Func(start))
}
