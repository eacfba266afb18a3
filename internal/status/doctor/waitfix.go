package doctor

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/kube/stophook"
)

var (
	bareSleep = regexp.MustCompile(`^(?:\S*sh -c )?\S*sleep [\d.]+[sm]?$`)
	shell     = regexp.MustCompile(`(?:^|/)(?:a|ba|da)?sh$`)
)

// waitFix puts a sleep in front of each container's own shutdown. It has offramp hold the pods instead where only the
// label is missing, or where a sleep would take the place of a shutdown, or put two out of step.
func (e *exam) waitFix(f front, w *backend, short []*corev1.Container, wait time.Duration) string {
	why := e.gap(f, w)
	patch, values, fits := w.withSleep(short, wait)
	switch {
	case why == unlabelled:
		return w.labelFix(f, short[0])
	case fits:
		return w.helm(w.patchPods(patch), values)
	case why == noGap:
		return remark("offramp status", "nothing to change: no sleep fits in front of the pod's own preStop")
	}
	return remark(w.labelFix(f, short[0]), "for offramp to hold them: no sleep fits in front of the pod's own preStop")
}

// labelFix labels the running pods first, so that the rollout which the patch starts is held too.
func (w *backend) labelFix(f front, serving *corev1.Container) string {
	const label = v1alpha1.ProtectLabel
	running := []string{"kubectl", "label", "pods", "--overwrite", label + "=true",
		"--selector=" + labels.Set(w.Template.Labels).String()}
	if namespace := max(w.Namespace, f.service.Namespace); namespace != "" {
		running = append(running, "--namespace="+namespace)
	}
	metadata := `"labels":{"` + label + `":"true"}`
	if stophook.Serving(w.pod(), w.proxy).Name != serving.Name {
		metadata += `,"annotations":{"` + stophook.DefaultContainer + `":` + jsonOf(serving.Name) + `}`
	}
	return command(running...) + " && " + w.patchPods(`"metadata":{`+metadata+`}`)
}

// withSleep returns the fields of a pod template, and the values of the ingress-nginx chart that do the same.
func (w *backend) withSleep(short []*corev1.Container, wait time.Duration) (patch, values string, fits bool) {
	var patches []string
	grace := wait + exitTime
	for i := range w.Template.Spec.Containers {
		c := &w.Template.Spec.Containers[i]
		if !slices.Contains(short, c) {
			if hasShutdown(c) && ownWait(c) < wait {
				return "", "", false
			}
			continue
		}
		sleep, _ := stophook.Sleep(c)
		handler := fmt.Sprintf(`{"exec":null,"sleep":{"seconds":%d}}`, seconds(wait))
		values = fmt.Sprintf("controller.lifecycle.preStop.sleep.seconds=%d, and its exec null", seconds(wait))
		if hasShutdown(c) {
			delayed := w.delayed(c, wait-sleep)
			if delayed == nil {
				return "", "", false
			}
			handler = `{"exec":{"command":` + jsonOf(delayed) + `}}`
			values = "controller.lifecycle.preStop.exec.command=" + jsonOf(delayed)
		}
		patches = append(patches, `{"name":`+jsonOf(c.Name)+`,"lifecycle":{"preStop":`+handler+`}}`)
		// The pod's own shutdown keeps the time that it had.
		grace = max(grace, w.grace()+wait-sleep)
	}
	return fmt.Sprintf(`"spec":{"terminationGracePeriodSeconds":%d,"containers":[%s]}`,
		seconds(grace), strings.Join(patches, ",")), values, true
}

func preStopOf(c *corev1.Container) corev1.LifecycleHandler {
	return ptr.Deref(ptr.Deref(c.Lifecycle, corev1.Lifecycle{}).PreStop, corev1.LifecycleHandler{})
}

// hasShutdown reports whether a container's preStop does more than sleep.
func hasShutdown(c *corev1.Container) bool {
	handler := preStopOf(c)
	return handler.HTTPGet != nil || handler.TCPSocket != nil ||
		handler.Exec != nil && !bareSleep.MatchString(strings.Join(handler.Exec.Command, " "))
}

// delayed is a container's own preStop behind a sleep. It is nil unless the image is known to have a shell.
func (w *backend) delayed(c *corev1.Container, by time.Duration) []string {
	own, sleep := ptr.Deref(preStopOf(c).Exec, corev1.ExecAction{}).Command, fmt.Sprintf("sleep %d; ", seconds(by))
	switch {
	case len(own) >= 3 && shell.MatchString(own[0]) && own[1] == "-c":
		return slices.Concat(own[:2], []string{sleep + own[2]}, own[3:])
	case len(own) > 0 && c == w.nginx():
		return []string{"sh", "-c", sleep + command(own...)}
	}
	return nil
}
