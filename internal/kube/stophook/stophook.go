// Package stophook is the wait that is injected in front of a protected pod's
// own preStop. It lives on in running pods, so its exchange is only ever added to.
package stophook

import (
	"cmp"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/settings"
)

// The exchange: GET Path + the pod's UID, answered with Go or Wait. Anything else is no answer.
const (
	Path = "/v1/stop/"
	// AtOnce follows the UID in the one question that comes before the pause for kube-proxy.
	AtOnce = "/at-once"
	Go     = "go"
	Wait   = "wait"
)

const (
	// marker is the script's $0.
	marker = "offramp"
	// uidVariable comes by the downward API, because a pod has no UID yet at admission.
	uidVariable = "OFFRAMP_POD_UID"
)

// DefaultContainer is the annotation that names the one that kubectl logs and kubectl exec choose.
const DefaultContainer = "kubectl.kubernetes.io/default-container"

// Every value arrives as an argument, so nothing from the cluster is read as shell. Without timeout, wget
// would hang for good where packets are dropped. Whichever program is missing, the last line is reached.
const script = `url=$1 pause=$2 fallback=$3 cap=$4; shift 4
start=$(date +%s); heard=$start
ask() { http_proxy= timeout 2 wget -q -O - "$url` + Path + `$` + uidVariable + `$1" 2>/dev/null; }
[ "$(ask ` + AtOnce + `)" != ` + Go + ` ] && sleep "$pause" && while :; do
  answer=$(ask)
  now=$(date +%s) || break
  case $answer in ` + Go + `) break ;; ` + Wait + `) heard=$now ;; esac
  [ $((now - start)) -lt "$cap" ] && [ $((now - heard)) -le "$fallback" ] && sleep 1 || break
done
exec "$@"`

// shells are those that can run the script.
var shells = []string{"sh", "ash", "bash", "dash"}

// injected reports whether a pod has the script, of this release or an earlier one.
func injected(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		hook := preStop(&c)
		return shellOf(hook) != "" && len(hook.Exec.Command) > 3 && hook.Exec.Command[3] == marker
	})
}

// Asks reports whether a pod has the stop hook that asks us when to go on, and is known to be able
// to run it. The gate keeps any other pod until it may stop.
func Asks(pod *corev1.Pod, proxy settings.Proxy) bool { return injected(pod) && equipped(pod, proxy) }

// Waits reports whether a pod has the kind of stop hook that it can have.
func Waits(pod *corev1.Pod, proxy settings.Proxy) bool {
	return injected(pod) || proxy.Hook != settings.HookNone && preStop(Serving(pod, proxy)).Sleep != nil
}

// StopsWithin reports whether a terminating pod may close its port sooner than a time. A preStop that cannot be timed
// is taken to do its job.
func StopsWithin(pod *corev1.Pod, proxy settings.Proxy, within time.Duration) bool {
	if len(pod.Spec.Containers) == 0 || Waits(pod, proxy) {
		return false
	}
	container := Serving(pod, proxy)
	sleep, known := Sleep(container)
	return known && sleep+ShutdownGrace(container) < within
}

// Fits reports whether any hook can go in front of the pod's own preStop.
func Fits(pod *corev1.Pod, proxy settings.Proxy) bool { return FitsIn(pod, proxy, Serving(pod, proxy)) }

// Sleeps reports whether the hook that fits is the one that cannot ask.
func Sleeps(pod *corev1.Pod, proxy settings.Proxy) bool {
	return len(pod.Spec.Containers) > 0 && kind(pod, proxy) == settings.HookSleep
}

// FitsIn reports whether one of a pod's containers would get it.
func FitsIn(pod *corev1.Pod, proxy settings.Proxy, container *corev1.Container) bool {
	kind := kind(pod, proxy)
	return kind == settings.HookSleep && takesSleep(container) ||
		kind == settings.HookShell && container.Name == Serving(pod, proxy).Name
}

// kind never makes the pod's own preStop depend on a program that may be missing. A container has only one, so a
// sleep can replace nothing but another; and an httpGet is sent by the kubelet, so no shell can follow with it.
func kind(pod *corev1.Pod, proxy settings.Proxy) settings.HookKind {
	switch own := preStop(Serving(pod, proxy)); {
	case proxy.Hook == settings.HookNone, own.HTTPGet != nil, own.TCPSocket != nil:
		return settings.HookNone
	case proxy.Hook == settings.HookShell && own.Sleep == nil && (equipped(pod, proxy) || shellOf(own) != ""):
		return settings.HookShell
	case own.Exec == nil:
		return settings.HookSleep
	}
	return settings.HookNone
}

func equipped(pod *corev1.Pod, proxy settings.Proxy) bool {
	return settings.HasShellTools(Serving(pod, proxy).Image, pod.Annotations)
}

// shellOf is empty unless a hook starts with a shell.
func shellOf(hook corev1.LifecycleHandler) string {
	if command := commandOf(hook); len(command) > 0 && slices.Contains(shells, path.Base(command[0])) {
		return command[0]
	}
	return ""
}

// Inject adds the stop hook, unless it is there or does not fit.
func Inject(pod *corev1.Pod, proxy settings.Proxy, hook settings.StopHook, waits gate.HookWaits) {
	switch {
	case len(pod.Spec.Containers) == 0 || injected(pod):
	case kind(pod, proxy) == settings.HookSleep:
		// Until Kubernetes 1.33, a sleep of no time makes the pod invalid.
		injectSleep(pod, max(waits.Sleep, time.Second), hook)
	case kind(pod, proxy) == settings.HookShell:
		injectScript(pod, Serving(pod, proxy), hook, waits.Fallback)
	}
}

// takesSleep reports whether a container's own preStop leaves room for a sleep.
func takesSleep(container *corev1.Container) bool {
	own := preStop(container)
	return own.Exec == nil && own.HTTPGet == nil && own.TCPSocket == nil
}

// injectSleep puts it in every container, since a request may need a sidecar too. Each keeps the time that it had to
// exit in.
func injectSleep(pod *corev1.Pod, wait time.Duration, hook settings.StopHook) {
	grace := ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	for i := range pod.Spec.Containers {
		if container := &pod.Spec.Containers[i]; takesSleep(container) {
			own, _ := Sleep(container)
			sleep := max(wait, own)
			setPreStop(container, corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: seconds(sleep)}})
			raiseGrace(pod, max(grace+seconds(sleep-own), seconds(sleep+ShutdownGrace(container)+hook.ExitAllowance)))
		}
	}
}

func injectScript(pod *corev1.Pod, container *corev1.Container, hook settings.StopHook, fallback time.Duration) {
	own := preStop(container)
	ownWait, _ := Sleep(container)
	command := []string{
		cmp.Or(shellOf(own), "sh"), "-c", script, marker,
		strings.TrimRight(hook.URL, "/"), wholeSeconds(hook.KubeProxyLag), wholeSeconds(fallback), wholeSeconds(hook.Cap),
	}
	setPreStop(container, corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: append(command, commandOf(own)...)}})
	container.Env = append(container.Env, corev1.EnvVar{
		Name: uidVariable, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.uid"}},
	})
	// The pod's own waits must still fit after ours.
	raiseGrace(pod, seconds(hook.Cap+ownWait+ShutdownGrace(container)+hook.ExitAllowance))
}

func setPreStop(container *corev1.Container, handler corev1.LifecycleHandler) {
	container.Lifecycle = cmp.Or(container.Lifecycle, &corev1.Lifecycle{})
	container.Lifecycle.PreStop = &handler
}

func raiseGrace(pod *corev1.Pod, needed int64) {
	if grace := pod.Spec.TerminationGracePeriodSeconds; grace == nil || *grace < needed {
		pod.Spec.TerminationGracePeriodSeconds = &needed
	}
}

// Serving returns the container that takes the traffic.
func Serving(pod *corev1.Pod, proxy settings.Proxy) *corev1.Container {
	for _, name := range []string{proxy.Container, pod.Annotations[DefaultContainer]} {
		if i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
			return &pod.Spec.Containers[i]
		}
	}
	return &pod.Spec.Containers[0]
}

func preStop(container *corev1.Container) corev1.LifecycleHandler {
	return ptr.Deref(ptr.Deref(container.Lifecycle, corev1.Lifecycle{}).PreStop, corev1.LifecycleHandler{})
}

func commandOf(hook corev1.LifecycleHandler) []string {
	return ptr.Deref(hook.Exec, corev1.ExecAction{}).Command
}

func seconds(d time.Duration) int64 { return int64(math.Ceil(d.Seconds())) }

func wholeSeconds(d time.Duration) string { return strconv.FormatInt(seconds(d), 10) }
