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
			Properties struct {
				PolicyDocument map[string]any `yaml:"PolicyDocument"`
				Policies       []yaml.Node    `yaml:"Policies"`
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

	// A role's own policy may be text, and is the second value of its mapping. The optional one is inside an If.
	own := template.Resources["Role"].Properties.Policies
	reading, err := json.Marshal(template.Resources["QueueReading"].Properties.PolicyDocument)
	if err != nil {
		t.Fatal(err)
	}
	usual := []string{own[0].Content[3].Value, string(reading)}
	for protects, documents := range map[bool][]string{false: usual, true: append(usual, own[1].Content[1].Content[3].Value)} {
		var granted []statement
		for _, document := range documents {
			var policy Policy
			if err := json.Unmarshal([]byte(parameters.Replace(document)), &policy); err != nil {
				t.Fatalf("%v in %s", err, document)
			}
			granted = append(granted, policy.Statement...)
		}
		defaults := settings.Default()
		features := FeaturesOf(&defaults)
		features.Queue, features.ProtectInstances = queue, protects
		want, err := New(Scope{Cluster: "prod", Region: "cn-north-1", Account: "111122223333"}, features)
		for _, statements := range [][]statement{want.Statement, granted} {
			slices.SortFunc(statements, func(a, b statement) int { return strings.Compare(a.Sid, b.Sid) })
		}
		if diff := cmp.Diff(want.Statement, granted); err != nil || diff != "" {
			t.Errorf("with protection %t: %v (-want +got)\n%s", protects, err, diff)
		}
	}
}
