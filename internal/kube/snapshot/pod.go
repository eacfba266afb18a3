package snapshot

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/kube/marks"
	"github.com/offramp-dev/offramp/internal/kube/stophook"
	"github.com/offramp-dev/offramp/internal/settings"
)

// proxy says how a pod is protected. Its namespace protects it only as the endpoint of an AWS balancer's Service.
func (s *serviceIndex) proxy(pod *corev1.Pod, in *namespace, services []*corev1.Service) settings.Proxy {
	proxy, _ := s.settings.Proxy(pod.Labels, pod.Annotations)
	proxy.Protected = proxy.Protected || in.protected && !proxy.Declines &&
		slices.ContainsFunc(services, func(service *corev1.Service) bool { return s.balanced(service.UID) })
	return proxy
}

// pod reduces one to what the decisions need.
func (s *serviceIndex) pod(pod *corev1.Pod, in *namespace) model.Pod {
	isolation := marks.IsolationOf(pod)
	if len(isolation.Labels) > 0 {
		pod = new(*pod)
		pod.Labels = labels.Merge(isolation.Labels, pod.Labels)
	}
	selecting, switched := s.selecting(pod), s.switchedOff(pod)
	// A new revision is selected only once it runs, which is too late for a stop hook.
	services := append(slices.Clip(selecting), switched...)
	proxy := s.proxy(pod, in, services)
	result := model.Pod{
		UID: pod.UID, Namespace: pod.Namespace, Name: pod.Name, NodeName: pod.Spec.NodeName, Workload: WorkloadOf(pod),
		OptedOut: !proxy.Protected, Released: v1alpha1.Releases(pod.Annotations), Behind: s.behind(pod, selecting),
		Budgets: in.covering(pod), Trouble: trouble(pod), LacksRoom: lacksRoom(pod), FailedAt: FailedAt(pod),
		Terminating: pod.DeletionTimestamp != nil, IsolatedAt: isolation.At, HasSidecar: len(pod.Spec.Containers) > 1,
		Hooked: stophook.Asks(pod, proxy), Sleeps: stophook.SureSleep(pod, OwnGracePeriod(pod)),
		StopsAtOnce: stophook.StopsWithin(pod, proxy, s.settings.StopHook.KubeProxyLag),
	}
	if ready := condition(pod, corev1.PodReady); ready.Status == corev1.ConditionTrue {
		result.Ready, result.ReadySince = true, ready.LastTransitionTime.Time
		if probed := condition(pod, corev1.ContainersReady).LastTransitionTime; !probed.IsZero() {
			result.GatedFor = max(0, result.ReadySince.Sub(probed.Time))
		}
	}
	if scheduled := condition(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		result.Scheduler = scheduled.Message
	}
	if result.Terminating {
		result.TerminatingSince = pod.DeletionTimestamp.Add(-GracePeriod(pod))
		result.Sleeps = min(result.Sleeps, GracePeriod(pod))
	}
	for _, ip := range pod.Status.PodIPs {
		result.Addresses = append(result.Addresses, v1alpha1.CanonicalID(ip.IP))
	}
	for _, service := range switched {
		if len(s.byAddress[service.UID]) > 0 {
			result.SwitchedOff = append(result.SwitchedOff, service.UID)
		}
	}
	noteOwner(&result, pod)
	if proxy.Protected && !s.enforces(services) {
		result.OptedOut, result.Observed = true, true
		container := stophook.Serving(pod, proxy)
		if sleep, known := stophook.Sleep(container); known && result.Terminating {
			result.StopsAt = result.TerminatingSince.Add(sleep + stophook.ShutdownGrace(container))
		}
	}
	return result
}

func noteOwner(result *model.Pod, pod *corev1.Pod) {
	_, result.Replaced = pod.Annotations[v1alpha1.ReplacedAnnotation]
	_, result.Replaceable = pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	owner := ptr.Deref(metav1.GetControllerOfNoCopy(pod), metav1.OwnerReference{})
	result.Replaceable = result.Replaceable && owner.Kind == "ReplicaSet"
	if owner.Kind == "DaemonSet" && owner.APIVersion == appsv1.SchemeGroupVersion.String() {
		result.DaemonSet, result.Tolerant = owner.UID, marks.Tolerated(pod)
	}
	result.Stateful, result.Disowned = owner.Kind == "StatefulSet", owner.UID == "" && !result.IsolatedAt.IsZero()
}

// revisionLabels have the end of a ReplicaSet's name, by the kind of its owner.
var revisionLabels = map[string]string{
	"deployment": appsv1.DefaultDeploymentUniqueLabelKey, "rollout": rolloutHash,
}

// WorkloadOf goes by the pod's name, which it keeps when it is taken from its ReplicaSet.
func WorkloadOf(pod *corev1.Pod) string {
	for kind, key := range revisionLabels {
		if name, found := strings.CutSuffix(pod.GenerateName, "-"+pod.Labels[key]+"-"); found && pod.Labels[key] != "" {
			return kind + "/" + name
		}
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return fmt.Sprintf("%.63s/%.253s", strings.ToLower(owner.Kind), owner.Name)
	}
	return "pod/" + pod.Name
}

// enforces is true for a pod of any Service that is enforced. It can stop only once for all of them.
func (s *serviceIndex) enforces(services []*corev1.Service) bool {
	return s.settings.Mode != settings.ModeObserve || slices.ContainsFunc(services, func(service *corev1.Service) bool {
		return s.settings.EnforcesService(service.Namespace, service.Name)
	})
}

func (s *serviceIndex) selecting(pod *corev1.Pod) (services []*corev1.Service) {
	for _, service := range s.byNamespace[pod.Namespace] {
		if Selects(service, pod) {
			services = append(services, service)
		}
	}
	return services
}

// switchedOff returns the Services that would select a pod, but for its revision.
func (s *serviceIndex) switchedOff(pod *corev1.Pod) (services []*corev1.Service) {
	if pod.Labels[rolloutHash] == "" {
		return nil
	}
	for _, service := range s.byNamespace[pod.Namespace] {
		if selector := anyRevision(service); len(selector) > 0 && !Selects(service, pod) &&
			selector.AsSelectorPreValidated().Matches(labels.Set(pod.Labels)) {
			services = append(services, service)
		}
	}
	return services
}

func (s *serviceIndex) behind(pod *corev1.Pod, services []*corev1.Service) (keys []types.UID) {
	for _, service := range services {
		keys = append(keys, service.UID)
	}
	for i := range s.common {
		if b := &s.common[i]; slices.ContainsFunc(b.Ports, func(port int32) bool { return listensOnHost(pod, port) }) {
			keys = append(keys, b.Key())
		}
	}
	return keys
}

// listensOnHost covers hostNetwork too, under which the API server makes each declared port a host port.
func listensOnHost(pod *corev1.Pod, port int32) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool {
			return p.HostPort == port || pod.Spec.HostNetwork && p.ContainerPort == port
		})
	})
}

// crowding matches the scheduler's words for a node that would take a pod, but for the pods that it has.
var crowding = regexp.MustCompile(
	`anti-affinity|free ports|Insufficient |Too many pods|topology spread constraints[,.]`)

func lacksRoom(pod *corev1.Pod) bool {
	scheduled := condition(pod, corev1.PodScheduled)
	return scheduled.Status == corev1.ConditionFalse && crowding.MatchString(scheduled.Message)
}

func trouble(pod *corev1.Pod) string {
	const crashLoop = "CrashLoopBackOff"
	if scheduled := condition(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse &&
		scheduled.Reason == corev1.PodReasonUnschedulable {
		return "is unschedulable"
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch waiting := ptr.Deref(c.State.Waiting, corev1.ContainerStateWaiting{}).Reason; {
		case c.Ready:
		// Between two back-offs it runs for a moment.
		case waiting == crashLoop, c.RestartCount > 1:
			return "keeps crashing (" + crashLoop + ")"
		case waiting != "" && waiting != "ContainerCreating" && waiting != "PodInitializing":
			return fmt.Sprintf("cannot start (%.60s)", waiting)
		}
	}
	return ""
}

// FailedAt is when a pod that is not terminating stopped being Ready, or zero.
// One that never was has had its condition since its start.
func FailedAt(pod *corev1.Pod) time.Time {
	ready, started := condition(pod, corev1.PodReady), pod.Status.StartTime
	if ready.Status == corev1.ConditionTrue || pod.DeletionTimestamp != nil || started == nil ||
		ready.LastTransitionTime.Sub(started.Time) <= time.Second {
		return time.Time{}
	}
	return ready.LastTransitionTime.Time
}

// GracePeriod is that of a terminating pod. Its deletion timestamp is the end of it.
func GracePeriod(pod *corev1.Pod) time.Duration {
	return time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second
}

// Stopped reports whether all of a pod's containers have ended for good.
func Stopped(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// HasCondition reports whether a pod's condition is true.
func HasCondition(pod *corev1.Pod, conditionType corev1.PodConditionType) bool {
	return condition(pod, conditionType).Status == corev1.ConditionTrue
}

func condition(pod *corev1.Pod, conditionType corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return corev1.PodCondition{}
}
