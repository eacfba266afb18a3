// Package v1alpha1 holds offramp's resources, Departure, Balancer, Witness and History, and
// the marks that offramp leaves on other objects.
//
// +kubebuilder:object:generate=true
// +groupName=offramp.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of the resources.
var GroupVersion = schema.GroupVersion{Group: "offramp.dev", Version: "v1alpha1"}

// AddToScheme registers the resources.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&Departure{}, &DepartureList{}, &Balancer{}, &BalancerList{}, &Witness{}, &WitnessList{}, &History{}, &HistoryList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
