// Package stophook is the wait that is injected in front of an ingress pod's
// own preStop. It lives on in running pods, so its exchange never changes.
package stophook

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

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
	// mainContainer is ingress-nginx's name for the one that serves.
	mainContainer = "controller"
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

// Present reports whether a pod has the stop hook.
func Present(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		if c.Lifecycle == nil || c.Lifecycle.PreStop == nil || c.Lifecycle.PreStop.Exec == nil {
			return false
		}
		command := c.Lifecycle.PreStop.Exec.Command
		return len(command) > 3 && command[0] == "sh" && command[3] == marker
	})
}

// Inject adds the stop hook, unless it is there or the pod's own preStop cannot follow it.
func Inject(pod *corev1.Pod, s *settings.Settings) {
	if Present(pod) || len(pod.Spec.Containers) == 0 {
		return
	}
	i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == mainContainer })
	container := &pod.Spec.Containers[max(i, 0)]
	own, ok := ownCommand(container.Lifecycle)
	if !ok {
		return
	}
	hook := s.StopHook
	command := []string{
		"sh", "-c", script, marker, strings.TrimRight(hook.URL, "/"),
		wholeSeconds(hook.KubeProxyLag), wholeSeconds(max(s.Settle.Longest(), hook.KubeProxyLag)), wholeSeconds(hook.Cap),
	}
	if container.Lifecycle == nil {
		container.Lifecycle = &corev1.Lifecycle{}
	}
	container.Lifecycle.PreStop = &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: append(command, own...)}}
	container.Env = append(container.Env, corev1.EnvVar{
		Name: uidVariable, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.uid"}},
	})
	needed := int64(math.Ceil((hook.Cap + hook.ExitAllowance).Seconds()))
	if grace := pod.Spec.TerminationGracePeriodSeconds; grace == nil || *grace < needed {
		pod.Spec.TerminationGracePeriodSeconds = &needed
	}
}

// ownCommand returns the pod's own preStop as a command. An httpGet is sent by the kubelet, and has none.
func ownCommand(lifecycle *corev1.Lifecycle) (command []string, ok bool) {
	switch {
	case lifecycle == nil || lifecycle.PreStop == nil:
		return nil, true
	case lifecycle.PreStop.Exec != nil:
		return lifecycle.PreStop.Exec.Command, true
	case lifecycle.PreStop.Sleep != nil:
		return []string{"sleep", strconv.FormatInt(lifecycle.PreStop.Sleep.Seconds, 10)}, true
	}
	return nil, false
}

func wholeSeconds(d time.Duration) string { return strconv.Itoa(int(math.Ceil(d.Seconds()))) }
