// Package stophook is the wait that is injected in front of an ingress pod's
// own preStop. It lives on in running pods, so its exchange never changes.
package stophook

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/offramp-dev/offramp/controllers/internal/plan"
	"github.com/offramp-dev/offramp/internal/settings"
)

// The exchange: GET Path + the pod's UID, answered with Go or Wait. Anything else is no answer.
const (
	Path = "/v1/stop/"
	Go   = "go"
	Wait = "wait"
)

const (
	// marker is the script's $0.
	marker = "offramp"
	// uidVariable comes by the downward API, because a pod has no UID yet at admission.
	uidVariable = "OFFRAMP_POD_UID"
	// defaultContainer names the one that kubectl logs and kubectl exec choose.
	defaultContainer = "kubectl.kubernetes.io/default-container"
)

// Every value arrives as an argument, so nothing from the cluster is read as
// shell. Without timeout, wget would hang for good where packets are dropped.
const script = `url=$1 pause=$2 fallback=$3 cap=$4; shift 4
start=$(date +%s); heard=$start
sleep "$pause"
while :; do
  answer=$(http_proxy= timeout 2 wget -q -O - "$url` + Path + `$` + uidVariable + `" 2>/dev/null)
  now=$(date +%s)
  case $answer in ` + Go + `) break ;; ` + Wait + `) heard=$now ;; esac
  [ $((now - start)) -lt "$cap" ] && [ $((now - heard)) -le "$fallback" ] || break
  sleep 1
done
exec "$@"`

// Asks reports whether a pod has the stop hook that asks us when to go on.
func Asks(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		if c.Lifecycle == nil || c.Lifecycle.PreStop == nil || c.Lifecycle.PreStop.Exec == nil {
			return false
		}
		command := c.Lifecycle.PreStop.Exec.Command
		return len(command) > 3 && command[0] == "sh" && command[3] == marker
	})
}

// Waits reports whether a pod has the kind of stop hook that its proxy can have.
func Waits(pod *corev1.Pod, proxy settings.Proxy) bool {
	return Asks(pod) || proxy.Hook == settings.HookSleep && preStop(Serving(pod, proxy)).Sleep != nil
}

// Fits reports whether the hook can go in front of the pod's own preStop. A container has only one, so a
// sleep can replace nothing but another; and an httpGet is sent by the kubelet, so no shell can follow with it.
func Fits(pod *corev1.Pod, proxy settings.Proxy) bool {
	own := preStop(Serving(pod, proxy))
	return own.HTTPGet == nil && own.TCPSocket == nil && (proxy.Hook == settings.HookShell || proxy.Hook == settings.HookSleep && own.Exec == nil)
}

// Inject adds the stop hook, unless it is there or does not fit.
func Inject(pod *corev1.Pod, proxy settings.Proxy, hook settings.StopHook, waits plan.HookWaits) {
	if len(pod.Spec.Containers) == 0 || Asks(pod) || !Fits(pod, proxy) {
		return
	}
	container, longest := Serving(pod, proxy), hook.Cap
	own, handler := preStop(container), corev1.LifecycleHandler{}
	if proxy.Hook == settings.HookSleep {
		// Until Kubernetes 1.33, a sleep of no time makes the pod invalid.
		longest = max(waits.Sleep, time.Second, time.Duration(ptr.Deref(own.Sleep, corev1.SleepAction{}).Seconds)*time.Second)
		handler.Sleep = &corev1.SleepAction{Seconds: seconds(longest)}
	} else {
		command := []string{"sh", "-c", script, marker, strings.TrimRight(hook.URL, "/"), wholeSeconds(hook.KubeProxyLag), wholeSeconds(waits.Fallback), wholeSeconds(hook.Cap)}
		handler.Exec = &corev1.ExecAction{Command: append(command, asCommand(own)...)}
		container.Env = append(container.Env, corev1.EnvVar{
			Name: uidVariable, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.uid"}},
		})
	}
	container.Lifecycle = cmp.Or(container.Lifecycle, &corev1.Lifecycle{})
	container.Lifecycle.PreStop = &handler
	// A sleep that outlasts the grace period would make the pod invalid, too.
	needed := seconds(longest + hook.ExitAllowance)
	if grace := pod.Spec.TerminationGracePeriodSeconds; grace == nil || *grace < needed {
		pod.Spec.TerminationGracePeriodSeconds = &needed
	}
}

// Serving returns the container that takes the traffic.
func Serving(pod *corev1.Pod, proxy settings.Proxy) *corev1.Container {
	for _, name := range []string{proxy.Container, pod.Annotations[defaultContainer]} {
		if i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
			return &pod.Spec.Containers[i]
		}
	}
	return &pod.Spec.Containers[0]
}

func preStop(container *corev1.Container) corev1.LifecycleHandler {
	return ptr.Deref(ptr.Deref(container.Lifecycle, corev1.Lifecycle{}).PreStop, corev1.LifecycleHandler{})
}

func asCommand(own corev1.LifecycleHandler) []string {
	if own.Sleep != nil {
		return []string{"sleep", strconv.FormatInt(own.Sleep.Seconds, 10)}
	}
	return ptr.Deref(own.Exec, corev1.ExecAction{}).Command
}

func seconds(d time.Duration) int64 { return int64(math.Ceil(d.Seconds())) }

func wholeSeconds(d time.Duration) string { return strconv.FormatInt(seconds(d), 10) }
