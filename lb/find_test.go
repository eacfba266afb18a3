package lb

import "testing"

func TestOwningClusters(t *testing.T) {
	equal(t, []string{"a", "b", "c", "d"}, owningClusters([]tag{
		{"kubernetes.io/cluster/a", "owned"}, {"KubernetesCluster", "b"}, {"elbv2.k8s.aws/cluster", "c"},
		{"eks:eks-cluster-name", "d"}, {"kubernetes.io/service-name", "ingress/web"},
	}))
}
