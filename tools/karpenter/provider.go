package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"runtime"
	"slices"

	"github.com/awslabs/operatorpkg/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	kwok "sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
)

// These are the lab's one instance type, and its first zone.
const (
	typeName = "m5.large"
	zone     = "us-east-1a"
)

var capacity = corev1.ResourceList{
	corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourceMemory: resource.MustParse("16Gi"), corev1.ResourcePods: resource.MustParse("110"),
}

// provider asks the lab for instances, each of which is known by the name of its NodeClaim.
type provider struct{ address string }

// instance is as the lab describes one that runs.
type instance struct {
	Claim      string `json:"claim"`
	ProviderID string `json:"providerID"`
}

func (i instance) nodeClaim() *v1.NodeClaim {
	claim := &v1.NodeClaim{Status: v1.NodeClaimStatus{ProviderID: i.ProviderID, Capacity: capacity, Allocatable: capacity}}
	claim.Name, claim.Labels = i.Claim, map[string]string{
		corev1.LabelInstanceTypeStable: typeName, corev1.LabelTopologyZone: zone, v1.CapacityTypeLabelKey: v1.CapacityTypeOnDemand,
	}
	return claim
}

// call returns the instances that the request was about.
func (p provider) call(ctx context.Context, method, claim string) ([]instance, error) {
	request, err := http.NewRequestWithContext(ctx, method, p.address+"/"+claim, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s %s: %s", method, request.URL, response.Status)
	}
	var instances []instance
	return instances, json.NewDecoder(response.Body).Decode(&instances)
}

func (p provider) Create(ctx context.Context, claim *v1.NodeClaim) (*v1.NodeClaim, error) {
	launched, err := p.call(ctx, http.MethodPut, claim.Name)
	if err != nil {
		return nil, err
	}
	return launched[0].nodeClaim(), nil
}

// Delete says that an instance is gone only when it is asked again, as the AWS provider does.
func (p provider) Delete(ctx context.Context, claim *v1.NodeClaim) error {
	terminated, err := p.call(ctx, http.MethodDelete, claim.Name)
	if err == nil && len(terminated) == 0 {
		return gone(claim.Status.ProviderID)
	}
	return err
}

func (p provider) Get(ctx context.Context, providerID string) (*v1.NodeClaim, error) {
	claims, err := p.List(ctx)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(claims, func(c *v1.NodeClaim) bool { return c.Status.ProviderID == providerID }); i >= 0 {
		return claims[i], nil
	}
	return nil, gone(providerID)
}

func gone(providerID string) error {
	return cloudprovider.NewNodeClaimNotFoundError(fmt.Errorf("%s is terminated", providerID))
}

func (p provider) List(ctx context.Context) (claims []*v1.NodeClaim, err error) {
	running, err := p.call(ctx, http.MethodGet, "")
	for _, i := range running {
		claims = append(claims, i.nodeClaim())
	}
	return claims, err
}

func (provider) GetInstanceTypes(context.Context, *v1.NodePool) ([]*cloudprovider.InstanceType, error) {
	offered := map[string]string{corev1.LabelTopologyZone: zone, v1.CapacityTypeLabelKey: v1.CapacityTypeOnDemand}
	requirements := scheduling.NewLabelRequirements(map[string]string{
		corev1.LabelInstanceTypeStable: typeName, corev1.LabelOSStable: string(corev1.Linux), corev1.LabelArchStable: runtime.GOARCH,
	})
	requirements.Add(scheduling.NewLabelRequirements(offered).Values()...)
	return []*cloudprovider.InstanceType{{
		Name: typeName, Requirements: requirements, Capacity: capacity, Overhead: &cloudprovider.InstanceTypeOverhead{},
		Offerings: cloudprovider.Offerings{{Requirements: scheduling.NewLabelRequirements(offered), Price: 1, Available: true}},
	}}, nil
}

func (provider) IsDrifted(context.Context, *v1.NodeClaim) (cloudprovider.DriftReason, error) {
	return "", nil
}

func (provider) RepairPolicies() []cloudprovider.RepairPolicy { return nil }

func (provider) Name() string { return "lab" }

// GetSupportedNodeClasses borrows the class of Karpenter's own test provider. Nothing in it is read.
func (provider) GetSupportedNodeClasses() []status.Object {
	return []status.Object{&kwok.KWOKNodeClass{}}
}
