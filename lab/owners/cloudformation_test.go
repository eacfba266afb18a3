//go:build owners

package owners

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

// moto makes the queue, the rules and the role. It skips the kinds of resource that it does not know.
func TestTheCloudFormationTemplateBringsEveryEventToTheQueue(t *testing.T) {
	s := scenario.Bare()
	s.Nodes = 0
	m := startMoto(start(t, s, stage.WithNone, stage.Imitated))
	template, err := os.ReadFile("../../deploy/cloudformation.yaml")
	must(t, err)
	stack := func(action string) url.Values {
		return url.Values{"Version": {"2010-05-15"}, "Action": {action}, "StackName": {"offramp"}}
	}
	create := stack("CreateStack")
	create.Set("TemplateBody", string(template))
	create.Set("Capabilities.member.1", "CAPABILITY_IAM")
	create.Set("Parameters.member.1.ParameterKey", "ClusterName")
	create.Set("Parameters.member.1.ParameterValue", stage.ClusterName)
	// moto does not drop AWS::NoValue from a list.
	create.Set("Parameters.member.2.ParameterKey", "ChangeGroups")
	create.Set("Parameters.member.2.ParameterValue", "true")
	m.call("cloudformation", create, "StackId")
	if status := m.call("cloudformation", stack("DescribeStacks"), "StackStatus"); status[0] != "CREATE_COMPLETE" {
		t.Fatalf("the stack is %s", status)
	}
	outputs := m.call("cloudformation", stack("DescribeStacks"), "OutputValue")
	if len(outputs) != 2 || !strings.Contains(outputs[1], ":role/") {
		t.Fatalf("its outputs are %q", outputs)
	}

	queue := notice.NewQueue(m.config, outputs[0], "", time.Minute)
	m.putEvent("aws.ec2", "EBS Volume Notification", `{"event": "createVolume"}`)
	for name, want := range map[string]notice.Kind{
		"spot": notice.KindSpot, "capacity-reservation": notice.KindSpot, "rebalance": notice.KindRebalance, "state-change": notice.KindStateChange,
		"health": notice.KindMaintenance, "hook-eventbridge": notice.KindTerminationHook,
	} {
		var event struct {
			Source     string          `json:"source"`
			DetailType string          `json:"detail-type"`
			Detail     json.RawMessage `json:"detail"`
		}
		sample, err := os.ReadFile("../../internal/aws/notice/testdata/messages/" + name + ".json") //nolint:gosec // the project's own
		must(t, err)
		must(t, json.Unmarshal(sample, &event))
		m.putEvent(event.Source, event.DetailType, string(event.Detail))
		deliveries, err := queue.Receive(t.Context())
		must(t, err)
		if len(deliveries) != 1 {
			t.Fatalf("after %s, the queue has %+v", name, deliveries)
		}
		if got, err := notice.ParseMessage([]byte(deliveries[0].Body)); err != nil || got.Kind != want {
			t.Errorf("%s arrives as %+v (%v)", name, got, err)
		}
		must(t, queue.Delete(t.Context(), deliveries))
	}
}

func (m *moto) putEvent(source, detailType, detail string) {
	m.t.Helper()
	ctx, cancel := context.WithTimeout(m.t.Context(), time.Minute)
	defer cancel()
	body := fmt.Sprintf(`{"Entries": [{"Source": %q, "DetailType": %q, "Detail": %s}]}`, source, detailType, strconv.Quote(detail))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, *m.config.BaseEndpoint, strings.NewReader(body))
	must(m.t, err)
	request.Header.Set("Content-Type", "application/x-amz-json-1.1")
	request.Header.Set("X-Amz-Target", "AWSEvents.PutEvents")
	keys := aws.Credentials{AccessKeyID: cloud.AccessKeyID, SecretAccessKey: cloud.SecretAccessKey}
	must(m.t, v4.NewSigner().SignHTTP(ctx, keys, request, fmt.Sprintf("%x", sha256.Sum256([]byte(body))), "events", cloud.Region, time.Now()))
	response, err := http.DefaultClient.Do(request)
	must(m.t, err)
	defer func() { _ = response.Body.Close() }()
	if reply, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		m.t.Fatalf("PutEvents gives %s: %s", response.Status, reply)
	}
}
