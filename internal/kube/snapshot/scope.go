package snapshot

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// A Subject is something that a snapshot is made for. Every snapshot has the balancers with instance targets, and their
// pods. It has a target group with ip targets only for a subject's sake, so that a decision costs no more in a cluster
// with hundreds of them.
type Subject func(*scope)

// OfPod is for a pod, which needs not be in the cache, and for the others of its controller.
func OfPod(pod *corev1.Pod) Subject {
	return func(s *scope) {
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
			s.focus(s.Pods.ControlledBy(owner.UID)...)
		}
		s.namespace(pod.Namespace)
		s.addServices(s.reduce(pod).BalancerKeys()...)
	}
}

// OfPodWithUID is for a pod of the cache, if there is one.
func OfPodWithUID(uid types.UID) Subject {
	return func(s *scope) { s.focus(s.Pods.WithUID(uid)...) }
}

// OfNode is for the pods on a node.
func OfNode(name string) Subject { return func(s *scope) { s.focus(s.Pods.On(name)...) } }

// OfDepartures is for their nodes and pods, and for every balancer that they name.
func OfDepartures(departures ...v1alpha1.Departure) Subject {
	return func(s *scope) {
		for i := range departures {
			d := &departures[i]
			if subject := d.Spec.Subject; model.IsNode(d) {
				OfNode(subject.Name)(s)
			} else {
				s.namespace(subject.Namespace)
				OfPodWithUID(subject.UID)(s)
			}
			for _, ref := range balancersOf(d) {
				s.addServices(s.index.serviceOf[ref])
			}
		}
	}
}

// Everything leaves nothing out.
func Everything(s *scope) {
	s.whole = true
	for uid := range s.index.services {
		s.addServices(uid)
	}
	s.add(s.Pods.All()...)
}

func balancersOf(d *v1alpha1.Departure) (refs []v1alpha1.BalancerRef) {
	for _, t := range d.Status.Targets {
		refs = append(refs, t.Balancer)
	}
	for _, c := range d.Status.Balancers {
		refs = append(refs, c.Balancer)
	}
	for _, t := range cmp.Or(d.Status.Exposure, &v1alpha1.Exposure{}).Targets {
		refs = append(refs, t.Balancer)
	}
	return refs
}

// scope fills a snapshot's pods, budgets and balancers.
type scope struct {
	*Observer
	ctx   context.Context //nolint:containedctx // a scope lasts for one call
	index *serviceIndex
	w     *model.Snapshot

	whole      bool
	services   sets.Set[types.UID]
	namespaces map[string]*namespace
	// err is the first fault.
	err error
}

// newScope goes on with what the snapshot has.
func (o *Observer) newScope(ctx context.Context, w *model.Snapshot) (*scope, error) {
	index, err := o.indexServices(ctx)
	s := &scope{
		Observer: o, ctx: ctx, index: index, w: w, services: sets.New[types.UID](), namespaces: map[string]*namespace{},
	}
	for i := range w.Balancers {
		s.services.Insert(w.Balancers[i].Service.UID)
	}
	return s, err
}

// addCommon adds what every snapshot has.
func (s *scope) addCommon() {
	s.w.Balancers, s.w.Unfound = slices.Clip(s.index.common), s.index.unfound
	var hostPorts bool
	for _, balancers := range [][]model.Balancer{s.index.common, s.index.unfound} {
		for i := range balancers {
			s.addServices(balancers[i].Service.UID)
			hostPorts = hostPorts || len(balancers[i].Ports) > 0
		}
	}
	if hostPorts {
		s.add(s.Pods.OnHostPorts()...)
	}
}

func (s *scope) namespace(name string) *namespace {
	if s.namespaces[name] == nil {
		in, err := s.Observer.namespace(s.ctx, name)
		s.namespaces[name], s.err = cmp.Or(in, &namespace{}), cmp.Or(s.err, err)
		for _, b := range s.namespaces[name].budgets {
			s.w.Budgets[b.uid] = b.Budget
		}
	}
	return s.namespaces[name]
}

func (s *scope) reduce(pod *corev1.Pod) model.Pod {
	return s.index.pod(pod, s.namespace(pod.Namespace))
}

// add leaves out the pods that are watched only to be listed as unprotected.
func (s *scope) add(pods ...*corev1.Pod) {
	for _, pod := range pods {
		_, added := s.w.Pods[pod.UID]
		if !added && !Stopped(pod) && (s.namespace(pod.Namespace).protected || s.index.marked(pod)) {
			s.w.Pods[pod.UID] = s.reduce(pod)
		}
	}
}

func (s *serviceIndex) marked(pod *corev1.Pod) bool {
	return slices.ContainsFunc(s.marks, func(selector labels.Selector) bool {
		return selector.Matches(labels.Set(pod.Labels))
	})
}

// focus adds pods with the balancers that lead to them.
func (s *scope) focus(pods ...*corev1.Pod) {
	s.add(pods...)
	for _, pod := range pods {
		s.addServices(s.w.Pods[pod.UID].BalancerKeys()...)
	}
}

// addServices adds their balancers and their pods. A key that is no Service's is ignored.
func (s *scope) addServices(keys ...types.UID) {
	for _, uid := range keys {
		if service := s.index.services[uid]; service != nil && !s.services.Has(uid) {
			s.services.Insert(uid)
			s.namespace(service.Namespace)
			s.w.Balancers = append(s.w.Balancers, s.index.byAddress[uid]...)
			s.add(s.Pods.Behind(service)...)
		}
	}
}

// finish puts the balancers in order, unless they are still the index's own.
func (s *scope) finish() error {
	if !slices.IsSortedFunc(s.w.Balancers, compareBalancers) {
		slices.SortFunc(s.w.Balancers, compareBalancers)
	}
	return s.err
}
