package binaries

import "context"

// Karpenter is Karpenter's core controllers, with the lab's cloud provider.
func Karpenter(ctx context.Context, progress Progress) (Controller, error) {
	return controllerSource{
		title: "Karpenter", tool: "karpenter", cache: "karpenter", program: "karpenter",
		module: "sigs.k8s.io/karpenter", mainPackage: ".", definitions: []string{"pkg/apis/crds/*.yaml", "kwok/apis/crds/*.yaml"},
	}.build(ctx, progress)
}

// ArgoRollouts is the controller of Argo Rollouts.
func ArgoRollouts(ctx context.Context, progress Progress) (Controller, error) {
	const source = "github.com/argoproj/argo-rollouts"
	return controllerSource{
		title: "Argo Rollouts", tool: "argorollouts", cache: "argo-rollouts", program: "rollouts-controller",
		module: source, mainPackage: source + "/cmd/rollouts-controller", definitions: []string{"manifests/crds/*-crd.yaml"},
	}.build(ctx, progress)
}

// Descheduler has no CRDs.
func Descheduler(ctx context.Context, progress Progress) (Controller, error) {
	const source = "sigs.k8s.io/descheduler"
	return controllerSource{
		title: "the descheduler", tool: "descheduler", cache: "descheduler", program: "descheduler",
		module: source, mainPackage: source + "/cmd/descheduler",
	}.build(ctx, progress)
}
