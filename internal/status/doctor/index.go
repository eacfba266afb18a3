package doctor

import (
	"iter"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// byName finds things by a namespace and a name. A manifest that names no namespace is in any.
type byName[T any] map[[2]string][]T

// anywhere is no namespace's name.
const anywhere = "*"

func (index *byName[T]) add(namespace, name string, thing T) {
	if *index == nil {
		*index = byName[T]{}
	}
	for _, key := range [][2]string{{namespace, name}, {anywhere, name}} {
		(*index)[key] = append((*index)[key], thing)
	}
}

func (index byName[T]) lists(namespace, name string) (own, unplaced []T) {
	if namespace == "" {
		return index[[2]string{anywhere, name}], nil
	}
	return index[[2]string{namespace, name}], index[[2]string{"", name}]
}

func (index byName[T]) all(namespace, name string) iter.Seq[T] {
	return func(yield func(T) bool) {
		own, unplaced := index.lists(namespace, name)
		for _, list := range [][]T{own, unplaced} {
			for _, thing := range list {
				if !yield(thing) {
					return
				}
			}
		}
	}
}

func (index byName[T]) first(namespace, name string) (none T) {
	for thing := range index.all(namespace, name) {
		return thing
	}
	return none
}

// byLabel has each backend under every label of its pods, as KEY=VALUE, and under the empty name.
type byLabel struct{ byName[*backend] }

func (index *byLabel) insert(w *backend) {
	index.add(w.Namespace, "", w)
	for key, value := range w.Template.Labels {
		index.add(w.Namespace, key+"="+value, w)
	}
}

// selected tries only the backends that have the selector's rarest label.
func (index byLabel) selected(namespace string, selector labels.Selector) (found []*backend) {
	size := func(name string) int {
		own, unplaced := index.lists(namespace, name)
		return len(own) + len(unplaced)
	}
	rarest := ""
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if r.Operator() != selection.Equals {
			continue
		}
		if label := r.Key() + "=" + r.ValuesUnsorted()[0]; size(label) < size(rarest) {
			rarest = label
		}
	}
	for w := range index.all(namespace, rarest) {
		if selector.Matches(labels.Set(w.Template.Labels)) {
			found = append(found, w)
		}
	}
	return found
}
