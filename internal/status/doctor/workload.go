package doctor

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/internal/kube/stophook"
)

// Workload is anything with a pod template, or a bare pod.
type Workload struct {
	Kind string
	metav1.ObjectMeta
	Template        corev1.PodTemplateSpec
	Replicas        *int32
	MinReadySeconds int32
	Recreates       bool
}

// WorkloadOf returns false for any other kind of object, and for one that a controller made.
func WorkloadOf(object client.Object) (w Workload, ok bool) {
	switch o := object.(type) {
	case *appsv1.Deployment:
		w = Workload{"deployment", o.ObjectMeta, o.Spec.Template, cmp.Or(o.Spec.Replicas, new(int32(1))),
			o.Spec.MinReadySeconds, o.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType}
	case *appsv1.StatefulSet:
		w = Workload{
			"statefulset", o.ObjectMeta, o.Spec.Template, cmp.Or(o.Spec.Replicas, new(int32(1))), o.Spec.MinReadySeconds, false,
		}
	case *appsv1.DaemonSet:
		w = Workload{"daemonset", o.ObjectMeta, o.Spec.Template, nil, o.Spec.MinReadySeconds, false}
	case *batchv1.CronJob:
		w = Workload{Kind: "cronjob", ObjectMeta: o.ObjectMeta, Template: o.Spec.JobTemplate.Spec.Template}
	case *batchv1.Job:
		if owner := metav1.GetControllerOf(o); o.Status.CompletionTime == nil && (owner == nil || owner.Kind != "CronJob") {
			w = Workload{Kind: "job", ObjectMeta: o.ObjectMeta, Template: o.Spec.Template}
		}
	case *corev1.Pod:
		if metav1.GetControllerOf(o) == nil {
			w = Workload{
				Kind: "pod", ObjectMeta: o.ObjectMeta, Template: corev1.PodTemplateSpec{ObjectMeta: o.ObjectMeta, Spec: o.Spec},
			}
		}
	}
	return w, w.Kind != "" && len(w.Template.Spec.Containers) > 0
}

func (w *Workload) ref() ref { return ref{w.Kind, w.Namespace, w.Name} }

func (w *Workload) rolls() bool { return w.Replicas != nil || w.Kind == "daemonset" }

func (w *Workload) selectedBy(service *corev1.Service) bool {
	return w.rolls() && len(service.Spec.Selector) > 0 &&
		labels.ValidatedSetSelector(service.Spec.Selector).Matches(labels.Set(w.Template.Labels))
}

func (w *Workload) grace() time.Duration {
	return time.Duration(
		ptr.Deref(w.Template.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)) * time.Second
}

// running returns the container whose program or image has that name, or nil.
func (w *Workload) running(names ...string) *corev1.Container {
	for i := range w.Template.Spec.Containers {
		c := &w.Template.Spec.Containers[i]
		image, _, _ := strings.Cut(c.Image, "@")
		if tag := strings.LastIndexByte(image, ':'); tag > strings.LastIndexByte(image, '/') {
			image = image[:tag]
		}
		program := append(slices.Concat(c.Command, c.Args), "")[0]
		if slices.ContainsFunc(names, func(name string) bool {
			return path.Base(program) == name || strings.HasSuffix("/"+image, "/"+name)
		}) {
			return c
		}
	}
	return nil
}

func (w *Workload) nginx() *corev1.Container {
	if c := w.running("nginx-ingress-controller", "ingress-nginx/controller",
		"ingress-nginx/controller-chroot"); c != nil || w.Template.Labels["app.kubernetes.io/name"] != "ingress-nginx" {
		return c
	}
	return &w.Template.Spec.Containers[0]
}

func (w *Workload) autoscaler() *corev1.Container { return w.running("cluster-autoscaler") }

func (w *Workload) terminationHandler() *corev1.Container {
	return w.running("aws-node-termination-handler")
}

func (w *Workload) queueReader() *corev1.Container {
	return cmp.Or(w.terminationHandler(), w.running("lifecycle-manager"))
}

// nginxConfig names the ConfigMap that ingress-nginx reads. The name is empty if there is none.
func (w *Workload) nginxConfig() ref {
	c := w.nginx()
	if c == nil {
		return ref{}
	}
	value, _ := stophook.Flag(c, "--configmap")
	namespace, name, qualified := strings.Cut(value, "/")
	if !qualified {
		name = value
	}
	if !qualified || strings.HasPrefix(namespace, "$(") {
		namespace = w.Namespace
	}
	return ref{"configmap", namespace, name}
}

func variable(c *corev1.Container, name string) string {
	if i := slices.IndexFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == name }); i >= 0 {
		return c.Env[i].Value
	}
	return ""
}

// matters reports whether any check could have something to say, given the Services of its namespace that are behind
// a balancer. A cluster's other workloads are not kept.
func (w *Workload) matters(services []*corev1.Service) bool {
	return w.autoscaler() != nil || w.queueReader() != nil || w.grace() > time.Minute || w.misplacedSafeToEvict() != "" ||
		slices.ContainsFunc(services, w.selectedBy)
}
