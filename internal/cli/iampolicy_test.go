package cli

import (
	"encoding/json"
	"strings"
	"testing"
)

func iamPolicy(t *testing.T, args, shellRegion string) (code int, stdout, stderr string) {
	t.Helper()
	t.Setenv("AWS_REGION", shellRegion)
	t.Setenv("AWS_DEFAULT_REGION", "")
	var out, faults strings.Builder
	code = Main(t.Context(), strings.Fields("offramp iam-policy "+args), &out, &faults)
	return code, out.String(), faults.String()
}

func TestIAMPolicyFollowsItsFlagsAndSettings(t *testing.T) {
	const named = "--cluster-name lab "
	file := "--config " + write(t, "clusterName: file\naws: {region: us-gov-west-1}\nautoScaling: {enabled: false}")
	for name, test := range map[string]struct{ args, shellRegion, want, never string }{
		"only a name":             {named, "", "arn:aws:autoscaling:*:*:", "RequestedRegion"},
		"the shell's region":      {named, "cn-north-1", "arn:aws-cn:autoscaling:*:*:", "cn-north-1"},
		"a partition":             {named + "--partition aws-eusc", "cn-north-1", "arn:aws-eusc:autoscaling:*:*:", "aws-cn"},
		"a region and an account": {named + "--region eu-west-1 --account 111122223333", "cn-north-1", "arn:aws:autoscaling:eu-west-1:111122223333:", ":*:*:"},
		"a file":                  {file, "", "arn:aws-us-gov:elasticloadbalancing:us-gov-west-1:*:", "autoscaling"},
		"a name over a file":      {named + file, "", "kubernetes.io/cluster/lab", "file"},
		"a region over a file":    {file + " --region eu-west-1", "", `"aws:RequestedRegion": "eu-west-1"`, "gov"},
	} {
		t.Run(name, func(t *testing.T) {
			code, stdout, stderr := iamPolicy(t, test.args, test.shellRegion)
			if code != 0 || stderr != "" || !json.Valid([]byte(stdout)) || !strings.Contains(stdout, test.want) || strings.Contains(stdout, test.never) {
				t.Errorf("it exits %d, printing %q and %s; want JSON with %q and without %q", code, stderr, stdout, test.want, test.never)
			}
		})
	}
}

func TestIAMPolicyRefusesBadInputInOneLine(t *testing.T) {
	const named = "--cluster-name lab "
	for args, want := range map[string]string{
		"":                                            "pass --cluster-name",
		"--cluster-name prod-*":                       "as in the cluster's tags",
		named + "--partition aws-gov":                 "aws-us-gov",
		named + "--region us-east-1a":                 "such as eu-west-1",
		named + "--account 1111-2222-3333":            "12 digits",
		named + "--config /no/such/file":              "point --config at",
		named + "--partition aws --region cn-north-1": "leave --partition out",
	} {
		code, stdout, stderr := iamPolicy(t, args, "")
		if code == 0 || stdout != "" || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, want) {
			t.Errorf("with %q it exits %d, printing %q and %q; want one line with %q", args, code, stdout, stderr, want)
		}
	}
}
