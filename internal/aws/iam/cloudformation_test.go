package iam

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/offramp-dev/offramp/internal/settings"
)

func TestTheCloudFormationTemplateGrantsExactlyThePolicy(t *testing.T) {
	var template struct {
		Resources map[string]struct {
			Type       string `yaml:"Type"`
			Properties struct {
				PolicyDocument yaml.Node `yaml:"PolicyDocument"`
			} `yaml:"Properties"`
		} `yaml:"Resources"`
	}
	text, err := os.ReadFile("../../../deploy/cloudformation.yaml")
	if err == nil {
		err = yaml.Unmarshal(text, &template)
	}
	if err != nil {
		t.Fatal(err)
	}
	parameters := strings.NewReplacer("${AWS::Partition}", "aws-cn", "${AWS::Region}", "cn-north-1", "${AWS::AccountId}", "111122223333",
		"${ClusterName}", "prod", "${Queue.Arn}", "arn:aws-cn:sqs:cn-north-1:111122223333:notices")
	queue, err := settings.Queue{URL: "https://sqs.cn-north-1.amazonaws.com.cn/111122223333/notices"}.Parse()
	if err != nil {
		t.Fatal(err)
	}

	var granted []statement
	for _, resource := range []string{"MainPolicy", "QueueReading", "Protection"} {
		// The schema of AWS::IAM::RolePolicy takes no text.
		if kind := template.Resources[resource].Type; kind != "AWS::IAM::ManagedPolicy" {
			t.Errorf("%s is a %s", resource, kind)
		}
		var policy Policy
		if err := json.Unmarshal([]byte(parameters.Replace(template.Resources[resource].Properties.PolicyDocument.Value)), &policy); err != nil {
			t.Fatalf("%s: %v", resource, err)
		}
		features := Features{AutoScaling: true, CreateHook: true, CorrectBalancers: true, SecurityGroups: true, ProtectInstances: resource == "Protection"}
		if resource != "MainPolicy" {
			features.Queue = queue
		}
		want, err := New(Scope{Cluster: "prod", Region: "cn-north-1", Account: "111122223333"}, features)
		granted = append(granted, policy.Statement...)
		for _, statements := range [][]statement{want.Statement, granted} {
			slices.SortFunc(statements, func(a, b statement) int { return strings.Compare(a.Sid, b.Sid) })
		}
		if diff := cmp.Diff(want.Statement, granted); err != nil || diff != "" {
			t.Errorf("with %s: %v (-want +got)\n%s", resource, err, diff)
		}
	}
}
