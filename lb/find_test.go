package lb

import "testing"

func TestIsHostname(t *testing.T) {
	for hostname, want := range map[string]bool{
		"a1-2.us-east-1.elb.amazonaws.com":     true,
		"a1-2.elb.us-east-1.amazonaws.com":     true,
		"a1-2.cn-north-1.ELB.amazonaws.com.cn": true,
		"ingress.example.com":                  false,
		"":                                     false,
	} {
		if got := IsHostname(hostname); got != want {
			t.Errorf("%q: got %t, want %t", hostname, got, want)
		}
	}
}

func TestOwningClusters(t *testing.T) {
	equal(t, []string{"a", "b", "c", "d"}, owningClusters([]tag{
		{"kubernetes.io/cluster/a", "owned"}, {"KubernetesCluster", "b"}, {"elbv2.k8s.aws/cluster", "c"},
		{"eks:eks-cluster-name", "d"}, {"kubernetes.io/service-name", "ingress/web"},
	}))
}
