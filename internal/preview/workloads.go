package preview

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/marks"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/internal/kube/stophook"
	"github.com/offramp-dev/offramp/internal/preview/forecast"
)

const (
	// usualStart stands for a start that cannot be timed, and longestStart bounds one that can.
	usualStart, longestStart = 10 * time.Second, 10 * time.Minute
	// exiting is what a program takes to finish its requests.
	exiting = time.Second
	// nginxLingers is ingress-nginx's default for --post-shutdown-grace-period.
	nginxLingers = 10 * time.Second
)

func nameOf(pod *corev1.Pod) string { return pod.Namespace + "/" + snapshot.WorkloadOf(pod) }

func (r *reading) reduce(pod *corev1.Pod) *forecast.Pod {
	reduced := r.bare(pod)
	reduced.Owner = r.workloads[nameOf(pod)]
	return reduced
}

// bare leaves the pod's owner out.
func (r *reading) bare(pod *corev1.Pod) *forecast.Pod {
	reduced, seen := r.listed.Pod(pod)
	selectors := marks.Selectors{
		Policies: append(r.policies.On(pod.Namespace), marks.AntiAffinity(pod)...), Watched: r.settings.PodSelectors(),
	}
	for _, key := range reduced.BalancerKeys() {
		if service := r.listed.Service(key); service != nil {
			selectors.Services = append(selectors.Services, service.Spec.Selector)
		}
	}
	reduced.Isolable = !reduced.Hooked && marks.Isolable(pod, selectors)
	return &forecast.Pod{
		Pod: reduced, Seen: seen, StopsIn: stopsIn(pod),
		Static:    metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey),
		Unmanaged: metav1.GetControllerOfNoCopy(pod) == nil && reduced.IsolatedAt.IsZero(),
	}
}

func stopsIn(pod *corev1.Pod) (longest time.Duration) {
	for i := range pod.Spec.Containers {
		c := &pod.Spec.Containers[i]
		wait, _ := stophook.Sleep(c)
		if slices.Contains(slices.Concat(c.Command, c.Args), "/nginx-ingress-controller") {
			wait += stophook.ShutdownGrace(c) + stophook.SecondsFlag(c, "--post-shutdown-grace-period", nginxLingers)
		}
		longest = max(longest, wait+exiting)
	}
	return min(longest, snapshot.OwnGracePeriod(pod))
}

// readWorkloads makes one for the pods of each controller, after the newest of them.
func (r *reading) readWorkloads(ctx context.Context, snap *model.Snapshot, moving []*corev1.Pod, s *scheduler) error {
	byName := map[string][]*corev1.Pod{}
	for _, pod := range moving {
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind != "Node" {
			byName[nameOf(pod)] = append(byName[nameOf(pod)], pod)
		}
	}
	var calls errgroup.Group
	calls.SetLimit(callsAtOnce)
	for name, pods := range byName {
		newest := slices.MaxFunc(pods, func(a, b *corev1.Pod) int {
			return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
		})
		wl := &forecast.Workload{Name: name, StartsIn: startsIn(newest), Hold: r.settings.Holds.Rollout}
		r.workloads[name], s.templates[wl] = wl, newest
		calls.Go(func() error {
			err := r.readStrategy(ctx, wl, newest, len(pods))
			wl.Template = r.successor(snap, newest, wl.Recreates)
			return err
		})
	}
	return calls.Wait()
}

// startsIn is at least half a second, where the API server's whole seconds say none.
func startsIn(pod *corev1.Pod) time.Duration {
	restarted := func(s corev1.ContainerStatus) bool { return s.RestartCount > 0 }
	for _, c := range pod.Status.Conditions {
		if c.Type != corev1.PodReady || c.Status != corev1.ConditionTrue || pod.Status.StartTime == nil {
			continue
		}
		if took := c.LastTransitionTime.Sub(pod.Status.StartTime.Time); took <= longestStart &&
			!slices.ContainsFunc(pod.Status.ContainerStatuses, restarted) {
			return max(took, time.Second/2)
		}
	}
	return usualStart
}

// successor is a new pod like the given one, with the stop hook that it would get.
func (r *reading) successor(snap *model.Snapshot, pod *corev1.Pod, recreates bool) forecast.Pod {
	next := pod.DeepCopy()
	marks.Rejoin(next)
	marks.GiveBack(next)
	next.DeletionTimestamp, next.Spec.NodeName, next.Status = nil, "", corev1.PodStatus{}
	before, _ := r.listed.Pod(pod)
	if proxy, _ := r.settings.Proxy(next.Labels, next.Annotations); !before.OptedOut && !recreates {
		stophook.Inject(next, proxy, r.settings.StopHook, gate.HookWaitsOf(snap, before))
	}
	template := r.bare(next)
	template.GatedFor = before.GatedFor
	return *template
}

// readStrategy leaves a workload of another kind with a Deployment's defaults.
func (r *reading) readStrategy(ctx context.Context, wl *forecast.Workload, pod *corev1.Pod, pods int) (err error) {
	kind, name, _ := strings.Cut(snapshot.WorkloadOf(pod), "/")
	key := client.ObjectKey{Namespace: pod.Namespace, Name: name}
	surge, unavailable := new(intstr.FromString("25%")), new(intstr.FromString("25%"))
	var minReady int32
	switch kind {
	case "deployment":
		var d appsv1.Deployment
		if err = r.Live.Get(ctx, key, &d); d.Spec.Strategy.RollingUpdate != nil {
			surge, unavailable = d.Spec.Strategy.RollingUpdate.MaxSurge, d.Spec.Strategy.RollingUpdate.MaxUnavailable
		}
		wl.Recreates, minReady = d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType, d.Spec.MinReadySeconds
		wl.Hold = gate.RolloutHold(wl.Hold, time.Duration(ptr.Deref(d.Spec.ProgressDeadlineSeconds, 0))*time.Second)
	case "daemonset":
		var d appsv1.DaemonSet
		err = r.Live.Get(ctx, key, &d)
		update := ptr.Deref(d.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
		surge, unavailable, minReady = update.MaxSurge, update.MaxUnavailable, d.Spec.MinReadySeconds
	case "statefulset":
		var s appsv1.StatefulSet
		err = r.Live.Get(ctx, key, &s)
		update := ptr.Deref(s.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
		surge, unavailable, minReady = nil, update.MaxUnavailable, s.Spec.MinReadySeconds
	}
	// A value that is not set counts as none.
	wl.MaxSurge, _ = intstr.GetScaledValueFromIntOrPercent(surge, pods, true)
	wl.MaxUnavailable, _ = intstr.GetScaledValueFromIntOrPercent(unavailable, pods, kind == "daemonset")
	if wl.MinReady = time.Duration(minReady) * time.Second; wl.MaxSurge+wl.MaxUnavailable == 0 {
		wl.MaxUnavailable = 1
	}
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return fmt.Errorf("read %s: %w", wl.Name, err)
	}
	return nil
}
