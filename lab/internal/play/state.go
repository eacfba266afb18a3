package play

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lab/internal/stage"
	"github.com/offramp-dev/offramp/lab/internal/traffic"
)

// lately is how recent a drop must be for a balancer to count as dropping.
const lately = 2 * time.Second

// State is how a cluster stands, in counts that do not depend on which node a pod was given.
type State struct {
	// ReadyPods leaves out offramp's own.
	ReadyPods int `json:"readyPods"`
	// StrayPods still run, though their ReplicaSet has let go of them, and is gone or wants no pod.
	StrayPods int `json:"strayPods"`
	// Services is by NAMESPACE/NAME, and sums up the listeners of each.
	Services map[string]ServiceState `json:"services"`
}

// ServiceState is how a Service's balancer stands.
type ServiceState struct {
	// Healthy counts targets. Where a target leads only to its own pods, it counts the Ready pods that have a healthy one.
	Healthy int `json:"healthy"`
	// Leaving counts those that Healthy lacks on nodes that are cordoned or departing, which offramp is meant to take out.
	Leaving  int  `json:"leaving"`
	Dropping bool `json:"dropping"`
}

// State reads it.
func (p *Play) State(ctx context.Context) (State, error) {
	var sets appsv1.ReplicaSetList
	s, err := p.look(ctx)
	if err = errors.Join(err, p.Kube.List(ctx, &sets)); err != nil {
		return State{}, err
	}
	s.pods = slices.DeleteFunc(s.pods, func(pod corev1.Pod) bool {
		return pod.Namespace == stage.Namespace || pod.Labels[v1alpha1.PlaceholderLabel] != ""
	})
	state := State{
		ReadyPods: p.readyPods(s, ""), StrayPods: count(s.pods, func(pod corev1.Pod) bool { return strays(&pod, sets.Items) }),
		Services: map[string]ServiceState{},
	}
	drops, sent := p.Traffic.Drops(), p.Traffic.ByService()
	for _, route := range p.Routes() {
		service := state.Services[route.Service]
		healthy, leaving := p.capacity(s, route)
		service.Healthy += healthy
		service.Leaving += leaving
		// A Service that has never had a healthy target gets no requests, and would drop them all.
		service.Dropping = sent[route.Service].Sent == 0 || slices.ContainsFunc(drops, func(drop traffic.Drop) bool { return drop.Service == route.Service && time.Since(drop.Ended) < lately })
		state.Services[route.Service] = service
	}
	return state, nil
}

func (p *Play) capacity(s snapshot, route traffic.Route) (healthy, leaving int) {
	targets := route.Healthy()
	note := func(node string, isHealthy bool) {
		switch {
		case p.Cloud.Terminated(p.InstanceID(node)):
		case isHealthy:
			healthy++
		case s.leaving(node):
			leaving++
		}
	}
	if service := s.serviceOf(route); service != nil && !route.ByAddress() && service.Spec.ExternalTrafficPolicy != corev1.ServiceExternalTrafficPolicyLocal {
		for _, node := range p.Nodes() {
			note(node, slices.Contains(targets, p.InstanceID(node)))
		}
		return healthy, leaving
	}
	for _, pod := range s.podsBehind(route) {
		if stage.Serves(&pod) {
			note(pod.Spec.NodeName, p.among(targets, &pod))
		}
	}
	return healthy, leaving
}

func (s snapshot) leaving(node string) bool {
	return s.cordoned(node) || slices.ContainsFunc(s.departures, func(d v1alpha1.Departure) bool {
		return d.Spec.Subject.Kind == v1alpha1.SubjectNode && d.Spec.Subject.Name == node && d.Open() && len(d.Spec.Causes) > 0
	})
}

// strays finds the pod's ReplicaSet by the name that it was generated from, which nothing can change.
func strays(pod *corev1.Pod, sets []appsv1.ReplicaSet) bool {
	owner := metav1.GetControllerOf(pod)
	if pod.DeletionTimestamp != nil || pod.GenerateName == "" || owner != nil && owner.Kind != "Deployment" {
		return false
	}
	return !slices.ContainsFunc(sets, func(set appsv1.ReplicaSet) bool {
		return set.Namespace == pod.Namespace && set.Name == strings.TrimSuffix(pod.GenerateName, "-") && *set.Spec.Replicas > 0
	})
}
