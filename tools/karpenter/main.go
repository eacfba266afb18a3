// Command karpenter runs Karpenter's core controllers on the lab's instances.
// LAB_INSTANCES is the address at which the lab launches and terminates them.
package main

import (
	"os"

	"sigs.k8s.io/karpenter/pkg/controllers"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/operator"
)

func main() {
	ctx, op := operator.NewOperator()
	kube, cloud := op.GetClient(), provider{address: os.Getenv("LAB_INSTANCES")}
	cluster := state.NewCluster(op.Clock, kube, cloud)
	all := controllers.NewControllers(ctx, op.Manager, op.Clock, kube, op.EventRecorder, cloud, cloud, cluster, op.InstanceTypeStore)
	op.WithControllers(ctx, all...).Start(ctx)
}
