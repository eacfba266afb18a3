package iam

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/offramp-dev/offramp/internal/settings"
)

// What the policy allows and denies is tested against the AWS stand-in, in lab/suite.

func policy(t *testing.T, scope Scope, features Features) Policy {
	t.Helper()
	p, err := New(scope, features)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// Every call of the SDK takes a struct that is named after its action.
// EC2 is called without the SDK, by the action's name.
var (
	sdkInput = regexp.MustCompile(`\b(\w+)\.(\w+)Input\{`)
	ec2Call  = regexp.MustCompile(`c\.list\(ctx, "(\w+)"`)
)

func calledIn(t *testing.T, dirs ...string) []string {
	t.Helper()
	services := map[string]string{"elb": balancing, "elbv2": balancing, "autoscaling": scaling, "sqs": "sqs"}
	called := map[string]bool{}
	for _, dir := range dirs {
		paths, _ := filepath.Glob(filepath.Join(dir, "*.go"))
		for _, path := range slices.DeleteFunc(paths, func(p string) bool { return strings.HasSuffix(p, "_test.go") }) {
			source, err := os.ReadFile(path) //nolint:gosec // a file of the checkout
			if err != nil {
				t.Fatal(err)
			}
			for _, match := range ec2Call.FindAllStringSubmatch(string(source), -1) {
				called["ec2:"+match[1]] = true
			}
			for _, match := range sdkInput.FindAllStringSubmatch(string(source), -1) {
				// Instance metadata needs no rights, and a batch needs those of its parts.
				if match[1] != "imds" {
					called[services[match[1]]+":"+strings.TrimSuffix(match[2], "Batch")] = true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(called))
}

func TestTheActionsAreThoseInTheSource(t *testing.T) {
	for autoScaling, dirs := range map[bool][]string{false: {"../../../lb", "../instances"}, true: {"../../../lb", "../instances", "../autoscaling", "../notice"}} {
		features := Features{AutoScaling: autoScaling, CreateHook: autoScaling, ProtectInstances: autoScaling, CorrectBalancers: true, SecurityGroups: true}
		if autoScaling {
			features.Queue = settings.QueueName{Account: "111122223333", Name: "notices"}
		}
		var allowed []string
		for _, s := range policy(t, Scope{Cluster: "lab"}, features).Statement {
			allowed = append(allowed, s.Action...)
		}
		slices.Sort(allowed)
		if diff := cmp.Diff(calledIn(t, dirs...), slices.Compact(allowed)); diff != "" {
			t.Errorf("with %+v (-called +allowed):\n%s", features, diff)
		}
	}
}

func TestEveryARNIsInTheRegionsPartition(t *testing.T) {
	for region, partition := range map[string]string{
		"eu-west-1": "aws", "ap-southeast-7": "aws", "cn-northwest-1": "aws-cn", "us-gov-west-1": "aws-us-gov", "eusc-de-east-1": "aws-eusc",
		"us-iso-east-1": "aws-iso", "us-isob-east-1": "aws-iso-b", "eu-isoe-west-1": "aws-iso-e", "us-isof-south-1": "aws-iso-f",
	} {
		want := regexp.MustCompile(`^arn:` + partition + `:\w+:` + region + `:111122223333:`)
		for _, s := range policy(t, Scope{Cluster: "lab", Region: region, Account: "111122223333"}, Features{AutoScaling: true}).Statement {
			for _, resource := range s.Resource {
				if read := strings.HasPrefix(s.Sid, "Read"); !read && !want.MatchString(resource) {
					t.Errorf("in %s, %s acts on %s", region, s.Sid, resource)
				}
			}
		}
	}
}

func TestNamedBalancersNeedNoTagAndOpenNoOther(t *testing.T) {
	const group = "arn:aws:elasticloadbalancing:eu-west-1:111122223333:targetgroup/edge/0123"
	var untagged []string
	for _, s := range policy(t, Scope{Cluster: "lab"}, Features{Named: settings.Named{Classic: []string{"edge"}, TargetGroups: []string{group}}}).Statement {
		if !strings.HasPrefix(s.Sid, "Read") && len(s.Condition.Null)+len(s.Condition.StringEquals) == 0 {
			untagged = append(untagged, s.Resource...)
		}
	}
	if diff := cmp.Diff([]string{"arn:aws:elasticloadbalancing:*:*:loadbalancer/edge", group}, untagged); diff != "" {
		t.Error(diff)
	}
}

func TestTheLargestPolicyFitsIAM(t *testing.T) {
	const managedPolicyLimit = 6144
	scope := Scope{Cluster: strings.Repeat("n", longestCluster), Region: "us-gov-southeast-1", Account: "111122223333"}
	compact, err := json.Marshal(policy(t, scope, Features{AutoScaling: true}))
	if err != nil || len(compact) > managedPolicyLimit {
		t.Fatalf("%d characters, and the error %v", len(compact), err)
	}
	t.Logf("%d characters", len(compact))
}

func TestNoInputCanWidenThePolicy(t *testing.T) {
	for _, text := range []string{"*", "prod-*", "pro?", "${aws:username}", "$", `a","b`, "a\n", "a\\", strings.Repeat("n", longestCluster+1)} {
		for flag, scope := range map[string]Scope{
			"--cluster-name": {Cluster: text},
			"--partition":    {Cluster: "lab", Partition: text},
			"--region":       {Cluster: "lab", Region: text},
			"--account":      {Cluster: "lab", Account: text},
		} {
			if _, err := New(scope, Features{}); err == nil || !strings.Contains(err.Error(), flag) {
				t.Errorf("%s %q gives the error %v", flag, text, err)
			}
		}
	}
}
