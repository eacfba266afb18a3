package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/internal/status/manifest"
)

// reader decodes one kind, in any of its API groups.
type reader struct {
	decode func(manifest.Object) (client.Object, error)
	groups []string
}

var (
	core      = []string{"v1"}
	apps      = []string{"apps", "extensions"}
	gateways  = []string{"gateway.networking.k8s.io"}
	balancing = []string{"elbv2.k8s.aws", "eks.amazonaws.com"}
)

var readers = map[string]reader{
	"Service":                  {decode[corev1.Service], core},
	"ConfigMap":                {decode[corev1.ConfigMap], core},
	"Namespace":                {decode[corev1.Namespace], core},
	"Pod":                      {decode[corev1.Pod], core},
	"Deployment":               {decode[appsv1.Deployment], apps},
	"StatefulSet":              {decode[appsv1.StatefulSet], apps},
	"DaemonSet":                {decode[appsv1.DaemonSet], apps},
	"Job":                      {decode[batchv1.Job], []string{"batch"}},
	"CronJob":                  {decode[batchv1.CronJob], []string{"batch"}},
	"PodDisruptionBudget":      {decode[policyv1.PodDisruptionBudget], []string{"policy"}},
	"HorizontalPodAutoscaler":  {decode[autoscalingv2.HorizontalPodAutoscaler], []string{"autoscaling"}},
	"ScaledObject":             {decodeScaledObject, []string{"keda.sh"}},
	"Ingress":                  {decode[networkingv1.Ingress], []string{"networking.k8s.io"}},
	"IngressClass":             {decode[networkingv1.IngressClass], []string{"networking.k8s.io"}},
	"IngressClassParams":       {decode[ingressClassParams], balancing},
	"TargetGroupBinding":       {decode[targetGroupBinding], balancing},
	"TargetGroupConfiguration": {decode[groupConfiguration], []string{gatewayGroup}},
	"GatewayClass":             {decode[gatewayClass], gateways},
	"Gateway":                  {decode[gateway], gateways},
	"HTTPRoute":                {decode[gatewayRoute], gateways},
	"GRPCRoute":                {decode[gatewayRoute], gateways},
	"TCPRoute":                 {decode[gatewayRoute], gateways},
	"TLSRoute":                 {decode[gatewayRoute], gateways},
	"UDPRoute":                 {decode[gatewayRoute], gateways},
}

const (
	noCheck = "no check reads this kind."
	unbuilt = "it stands for other manifests. Give what helm template or kubectl kustomize prints, with -f -."
)

// standsForOthers has the kinds that people take for manifests.
var standsForOthers = []string{"HelmRelease", "HelmChart", "Kustomization", "Application", "ApplicationSet"}

// decoded is an object of a kind that a check reads.
type decoded struct {
	client.Object
	source manifest.Object
}

// FromManifests notes each object that it leaves out.
func FromManifests(objects []manifest.Object) (inventory Inventory, err error) {
	var all []decoded
	for _, o := range objects {
		object, err := inventory.read(o)
		if err != nil {
			return Inventory{}, err
		}
		if object != nil {
			all = append(all, decoded{object, o})
		}
	}
	var routes routing
	for _, object := range inventory.withoutRepeats(all) {
		inventory.add(object)
		routes.add(object)
	}
	routes.bindIngresses(&inventory)
	routes.bindGateways(&inventory)
	return inventory, nil
}

// read returns nil for an object that it skips.
func (i *Inventory) read(o manifest.Object) (client.Object, error) {
	group, _, _ := strings.Cut(o.APIVersion, "/")
	for kind, r := range readers {
		switch {
		case !strings.EqualFold(kind, o.Kind) || group != "" && !slices.Contains(r.groups, group):
		case kind == o.Kind:
			return r.decode(o)
		default:
			return nil, fmt.Errorf("%s: Kubernetes has no kind %q; write %s", o.Place(), o.Kind, kind)
		}
	}
	// An object of another kind may have any shape.
	object, _ := manifest.Decode[metav1.PartialObjectMetadata](o)
	reason := noCheck
	if slices.Contains(standsForOthers, o.Kind) {
		reason = unbuilt
	}
	i.skipped.add(o.Kind, object.Namespace, object.Name, reason)
	return nil, nil
}

// withoutRepeats keeps, of the objects with one name, the most complete, and of equals the last.
func (i *Inventory) withoutRepeats(all []decoded) (kept []client.Object) {
	key := func(d decoded, namespace string) ref { return ref{d.source.Kind, namespace, d.GetName()} }
	best := map[ref]int{}
	for n, d := range all {
		for _, key := range []ref{key(d, d.GetNamespace()), key(d, anywhere)} {
			if rival, met := best[key]; !met || completeness(d.Object) >= completeness(all[rival].Object) {
				best[key] = n
			}
		}
	}
	for n, d := range all {
		// A patch and its base need not both name the namespace.
		elsewhere := ""
		if d.GetNamespace() == "" {
			elsewhere = anywhere
		}
		same := best[key(d, d.GetNamespace())]
		other, met := best[key(d, elsewhere)]
		switch own := completeness(d.Object); {
		case own < completeness(all[same].Object), met && own < completeness(all[other].Object):
			i.skipped.add(d.source.Kind, d.GetNamespace(), d.GetName()+" ("+d.source.Place()+")",
				"it is a patch, and was not applied. Give what kubectl kustomize prints, with -f -.")
		case same == n:
			kept = append(kept, d.Object)
		case !d.source.Equal(all[same].source):
			i.skipped.add(d.source.Kind, d.GetNamespace(), d.GetName()+" ("+d.source.Place()+")",
				"a later one has the same name, and was examined in its place.")
		}
	}
	return kept
}

// completeness counts the fields that the API server insists on, and that a patch leaves out.
func completeness(object client.Object) (n int) {
	count := func(present ...bool) int { return len(slices.DeleteFunc(present, func(is bool) bool { return !is })) }
	if service, is := object.(*corev1.Service); is {
		return count(len(service.Spec.Ports) > 0, len(service.Spec.Selector) > 0)
	}
	w, is := WorkloadOf(object)
	imageless := slices.ContainsFunc(w.Template.Spec.Containers, func(c corev1.Container) bool { return c.Image == "" })
	return count(is, is && !imageless, len(w.Template.Labels) > 0)
}

func decode[T any, P interface {
	*T
	client.Object
}](o manifest.Object) (client.Object, error) {
	object, err := manifest.Decode[T](o)
	return P(&object), err
}

// decodeScaledObject returns the autoscaler that KEDA would make.
func decodeScaledObject(o manifest.Object) (client.Object, error) {
	scaled, err := manifest.Decode[struct {
		Metadata metav1.ObjectMeta
		Spec     struct {
			ScaleTargetRef                   autoscalingv2.CrossVersionObjectReference
			MinReplicaCount, MaxReplicaCount int32
		}
	}](o)
	target := scaled.Spec.ScaleTargetRef
	target.Kind = cmp.Or(target.Kind, "Deployment")
	return &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Namespace: scaled.Metadata.Namespace, Name: "keda-hpa-" + scaled.Metadata.Name},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{ScaleTargetRef: target,
			MinReplicas: new(max(1, scaled.Spec.MinReplicaCount)), MaxReplicas: scaled.Spec.MaxReplicaCount},
	}, err
}

func (i *Inventory) add(object client.Object) {
	switch o := object.(type) {
	case *corev1.Service:
		i.Services = append(i.Services, *o)
	case *corev1.Namespace:
		i.Namespaces = append(i.Namespaces, metav1.ObjectMeta{Name: o.Name, Labels: o.Labels})
	case *targetGroupBinding:
		i.Bindings = append(i.Bindings, o.binding())
	case *policyv1.PodDisruptionBudget:
		i.Budgets = append(i.Budgets, *o)
	case *autoscalingv2.HorizontalPodAutoscaler:
		i.Scalers = append(i.Scalers, *o)
	case *corev1.ConfigMap:
		i.ConfigMaps = append(i.ConfigMaps, *o)
		// This is how offramp's chart renders its settings.
		if s, err := settings.Parse([]byte(o.Data["settings.yaml"])); err == nil && s.Kind == settings.Kind &&
			s.Mode != settings.ModeOff {
			i.Offramp = &s
		}
	default:
		if w, ok := WorkloadOf(object); ok {
			i.Workloads = append(i.Workloads, w)
		}
	}
}
