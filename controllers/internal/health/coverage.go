package health

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/internal/kube/stophook"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/internal/status/view"
)

// survey finds out what each workload behind a balancer is protected against. It is as well off as its worst pod.
type survey struct {
	*snapshot.Observer
	view       *model.View
	strategies *strategies

	workloads map[client.ObjectKey]*view.Covered
	hookGaps  map[revision]view.Gap
	// unhooked has the pods that a restart would give a stop hook, by workload.
	unhooked map[client.ObjectKey][]*corev1.Pod
}

func (a *Auditor) survey(ctx context.Context) (*survey, error) {
	snap, err := a.Snapshot(ctx, snapshot.Everything)
	if err != nil {
		return nil, err
	}
	s := &survey{
		Observer: a.Observer, view: snap.View(), strategies: &a.strategies, workloads: map[client.ObjectKey]*view.Covered{},
		hookGaps: map[revision]view.Gap{}, unhooked: map[client.ObjectKey][]*corev1.Pod{},
	}
	var unprotected []*corev1.Pod
	for _, object := range a.Pods.All() {
		switch pod, known := snap.Pods[object.UID]; {
		case object.DeletionTimestamp != nil, snapshot.Stopped(object), err != nil:
		case known:
			err = s.addPod(ctx, object, &pod)
		default:
			unprotected = append(unprotected, object)
		}
	}
	reduced, reduceErr := a.Reduce(ctx, unprotected...)
	for i := 0; i < len(reduced) && err == nil; i++ {
		err = s.addPod(ctx, unprotected[i], &reduced[i])
	}
	for _, r := range route.All(s.view, &model.Subject{}) {
		if service := r.Service; service.Name != "" && !a.Settings.Covers(service.Namespace) {
			s.add(client.ObjectKey{Namespace: service.Namespace, Name: "service/" + service.Name}, route.Routes{r},
				view.Protection{Gap: view.GapNotWatched})
		}
	}
	return s, errors.Join(err, reduceErr)
}

func (s *survey) covered() (all []view.Covered) {
	for covered := range maps.Values(s.workloads) {
		slices.Sort(covered.Balancers)
		all = append(all, *covered)
	}
	slices.SortFunc(all, view.Covered.Compare)
	return all
}

func (s *survey) add(key client.ObjectKey, routes route.Routes, protection view.Protection) {
	if s.workloads[key] == nil {
		s.workloads[key] = &view.Covered{Namespace: key.Namespace, Workload: key.Name, Protection: protection}
	}
	covered := s.workloads[key]
	covered.Protection = covered.And(protection)
	for _, r := range routes {
		if name := balancerName(r.Balancer); !slices.Contains(covered.Balancers, name) {
			covered.Balancers = append(covered.Balancers, name)
		}
	}
}

// balancerName is the name in AWS. A target group's ARN ends in NAME/ID.
func balancerName(b *model.Balancer) string {
	switch {
	case !b.Found():
		return b.Name()
	case b.Kind == v1alpha1.KindCLB:
		return fmt.Sprintf("%s %s", b.Kind, b.ID)
	}
	return fmt.Sprintf("%s %s", b.Kind, path.Base(path.Dir(b.ID)))
}

func (s *survey) addPod(ctx context.Context, object *corev1.Pod, pod *model.Pod) error {
	routes := route.ToPod(s.view, pod)
	// One that is on its way out says nothing of its workload.
	if len(routes) == 0 || s.view.BeingRemoved(pod.UID) {
		return nil
	}
	key := client.ObjectKey{Namespace: pod.Namespace, Name: pod.Workload}
	if gap := s.barrier(object, pod, routes); gap != "" {
		s.add(key, routes, view.Protection{Gap: gap})
		return nil
	}
	recreates, err := s.strategies.recreates(ctx, s.Uncached, revisionOf(object, pod), s.view.Now)
	if err != nil {
		return err
	}
	alone := routes.Any(func(r route.Route) bool {
		return !r.AnyPod(func(other *model.Pod) bool { return other.UID != pod.UID && !other.Terminating })
	})
	hookGap, err := s.hookGap(ctx, object, pod, routes)
	protection := view.Protection{Rollout: true, Eviction: true, Delete: hookGap == "", Gap: hookGap}
	if alone {
		// offramp starts the replacement of a Deployment's pod before its eviction.
		protection = protection.And(
			view.Protection{Rollout: !pod.ReplacedInPlace(), Eviction: pod.Replaceable, Gap: view.GapSinglePod})
	}
	if !s.Settings.Webhooks.HoldDeletes && !protection.Delete {
		protection = protection.And(view.Protection{Eviction: true, Gap: view.GapDeletesNotHeld})
	}
	if recreates {
		protection = protection.And(view.Protection{Eviction: !alone, Delete: true, Gap: view.GapRecreate})
	}
	s.add(key, routes, protection)
	// A pod whose replacement waits for it to go gets no sleep, so a restart would not help.
	awaited := recreates || alone && pod.ReplacedInPlace()
	if hookGap == view.GapNoStopHook && pod.Ready && !awaited {
		s.unhooked[key] = append(s.unhooked[key], object)
	}
	return err
}

// barrier is what keeps offramp from protecting a pod at all.
func (s *survey) barrier(object *corev1.Pod, pod *model.Pod, routes route.Routes) view.Gap {
	switch proxy, _ := s.Settings.Proxy(object.Labels, object.Annotations); {
	case proxy.Declines:
		return view.GapOptedOut
	case pod.Observed:
		return view.GapObserved
	case pod.OptedOut:
		return view.GapNotEnabled
	case !s.Settings.Webhooks.Enabled:
		return view.GapWebhooksOff
	case pod.Released:
		return view.GapReleased
	case len(routes.Unfound()) > 0:
		return view.GapBalancerNotFound
	}
	return ""
}

// hookGap tries each remedy on a copy of the pod, so that it advises none that would not help.
func (s *survey) hookGap(
	ctx context.Context, object *corev1.Pod, pod *model.Pod, routes route.Routes,
) (view.Gap, error) {
	if gate.SurvivesDelete(s.view, pod) {
		return "", nil
	}
	if routes.Any(route.Route.TerminationCuts) {
		return view.GapTerminationCuts, nil
	}
	revision := revisionOf(object, pod)
	if gap, known := s.hookGaps[revision]; known {
		return gap, nil
	}
	s.hookGaps[revision] = view.GapOwnPreStop
	for _, remedy := range []struct {
		gap  view.Gap
		hook settings.HookKind
	}{
		{view.GapNoStopHook, settings.HookKind(object.Annotations[v1alpha1.StopHookAnnotation])},
		{view.GapHookTurnedOff, ""}, {view.GapNeedsShellHook, settings.HookShell},
	} {
		if helps, err := s.survivesWith(ctx, object, pod, remedy.hook); helps || err != nil {
			s.hookGaps[revision] = remedy.gap
			return remedy.gap, err
		}
	}
	return view.GapOwnPreStop, nil
}

// survivesWith reports whether a new pod would survive a delete, with that value of the annotation.
func (s *survey) survivesWith(
	ctx context.Context, object *corev1.Pod, pod *model.Pod, hook settings.HookKind,
) (bool, error) {
	next := object.DeepCopy()
	if delete(next.Annotations, v1alpha1.StopHookAnnotation); hook != "" {
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, v1alpha1.StopHookAnnotation, string(hook))
	}
	proxy, _ := s.Settings.Proxy(next.Labels, next.Annotations)
	stophook.Inject(next, proxy, s.Settings.StopHook, gate.HookWaitsOf(s.view.Snapshot, *pod))
	reduced, err := s.Reduce(ctx, next)
	return err == nil && gate.SurvivesDelete(s.view, &reduced[0]), err
}
