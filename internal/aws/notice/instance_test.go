package notice

import "testing"

func TestInstanceID(t *testing.T) {
	for providerID, want := range map[string]string{
		"aws:///us-east-1a/i-0abc": "i-0abc",
		"aws:////i-0abc":           "i-0abc",
		"i-0abc":                   "i-0abc",
		"":                         "",
		"aws:///us-east-1a/":       "",
		"aws:///us-east-1a/0abc/fargate-ip-10-0-0-1.ec2.internal": "",
		"eks-hybrid:///us-east-1/lab/mi-0abc":                     "",
		"other://zone/i-0abc":                                     "",
	} {
		if got := InstanceID(providerID); got != want {
			t.Errorf("%q: got %q, want %q", providerID, got, want)
		}
	}
}
