package doctor

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/internal/status/manifest"
)

// FromManifests ignores the kinds that no check looks at. Of two objects with one name, the later counts.
func FromManifests(objects []manifest.Object) (inventory Inventory, err error) {
	seen := map[ref]bool{}
	for _, o := range slices.Backward(objects) {
		group, _, _ := strings.Cut(o.APIVersion, "/")
		decode, known := decoders[o.Kind]
		if !known || !slices.Contains([]string{
			"", "v1", "apps", "batch", "policy", "autoscaling", "extensions", "keda.sh",
		}, group) {
			continue
		}
		object, err := decode(o)
		if err != nil {
			return Inventory{}, err
		}
		if key := (ref{o.Kind, object.GetNamespace(), object.GetName()}); !seen[key] {
			seen[key] = true
			inventory.add(object)
		}
	}
	return inventory, nil
}

var decoders = map[string]func(manifest.Object) (client.Object, error){
	"Service": decode[corev1.Service], "ConfigMap": decode[corev1.ConfigMap], "Pod": decode[corev1.Pod],
	"Deployment": decode[appsv1.Deployment], "StatefulSet": decode[appsv1.StatefulSet],
	"DaemonSet": decode[appsv1.DaemonSet],
	"Job":       decode[batchv1.Job], "CronJob": decode[batchv1.CronJob],
	"PodDisruptionBudget":     decode[policyv1.PodDisruptionBudget],
	"HorizontalPodAutoscaler": decode[autoscalingv2.HorizontalPodAutoscaler], "ScaledObject": decodeScaledObject,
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
