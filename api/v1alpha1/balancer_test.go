package v1alpha1

import "testing"

func TestIsAWSHostname(t *testing.T) {
	for hostname, want := range map[string]bool{
		"a1-2.us-east-1.elb.amazonaws.com":     true,
		"a1-2.elb.us-east-1.amazonaws.com":     true,
		"a1-2.cn-north-1.ELB.amazonaws.com.cn": true,
		"ingress.example.com":                  false,
		"":                                     false,
	} {
		if got := IsAWSHostname(hostname); got != want {
			t.Errorf("%q: got %t, want %t", hostname, got, want)
		}
	}
}
