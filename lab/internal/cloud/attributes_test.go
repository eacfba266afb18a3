package cloud

import (
	"net/http"
	"slices"
	"testing"
	"time"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

// modify takes keys and values in turn, and returns the error's code.
func (w *world) modify(b *Balancer, pairs ...string) string {
	input := &elbv2.ModifyTargetGroupAttributesInput{TargetGroupArn: &b.TargetGroupARNs()[0]}
	for pair := range slices.Chunk(pairs, 2) {
		input.Attributes = append(input.Attributes, types.TargetGroupAttribute{Key: &pair[0], Value: &pair[1]})
	}
	return code(w.v2.ModifyTargetGroupAttributes(w.t.Context(), input))
}

func (w *world) attribute(b *Balancer, key string) string {
	input := &elbv2.DescribeTargetGroupAttributesInput{TargetGroupArn: &b.TargetGroupARNs()[0]}
	for _, a := range must(w.v2.DescribeTargetGroupAttributes(w.t.Context(), input)).Attributes {
		if *a.Key == key {
			return *a.Value
		}
	}
	return ""
}

func TestAnUnhealthyTargetKeepsItsFlowsForTheInterval(t *testing.T) {
	for name, recovers := range map[string]bool{"and then loses them": false, "or for good if it recovers": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, Options{})
			b := w.networkWeb(NetworkSpec{})
			s := w.fill(b, 2)
			equal(t, "", w.modify(b, cutsUnhealthyAttribute, "false", intervalAttribute, "30"))
			c := w.connectTo(b, s[0])
			s[0].status.Store(http.StatusServiceUnavailable)
			w.pass(12 * time.Second)
			equal(t, "unhealthy.draining Target.FailedHealthChecks", w.targetHealth(b, targets(s[0].id)))
			equal(t, 2, len(b.Registered()))
			w.reaches(b, s[1])
			if recovers {
				s[0].status.Store(http.StatusOK)
			}
			w.pass(27 * time.Second)
			equal(t, "hello", c.say("hello"))
			w.pass(time.Second)
			if recovers {
				equal(t, "healthy", w.targetHealth(b, targets(s[0].id)))
				equal(t, "hello", c.say("hello"))
			} else {
				equal(t, "unhealthy Target.FailedHealthChecks", w.targetHealth(b, targets(s[0].id)))
				equal(t, "RST", c.next())
			}
		})
	}
}

func TestTheIntervalIsUndoneBeforeTermination(t *testing.T) {
	const refused = "InvalidConfigurationRequest"
	w := newWorld(t, Options{})
	b := w.networkWeb(NetworkSpec{})
	equal(t, refused, w.modify(b, intervalAttribute, "300"))
	equal(t, "ValidationError", w.modify(b, cutsUnhealthyAttribute, "false", intervalAttribute, "360001"))
	equal(t, "true", w.attribute(b, cutsUnhealthyAttribute))
	equal(t, "", w.modify(b, cutsUnhealthyAttribute, "false", intervalAttribute, "300"))
	equal(t, refused, w.modify(b, cutsUnhealthyAttribute, "true"))
	equal(t, refused, w.modify(b, cutsUnhealthyAttribute, "true", intervalAttribute, "0"))
	equal(t, "300", w.attribute(b, intervalAttribute))
	equal(t, "", w.modify(b, intervalAttribute, "0"))
	equal(t, "", w.modify(b, cutsUnhealthyAttribute, "true"))
	equal(t, "true", w.attribute(b, cutsUnhealthyAttribute))
}

func TestAPolicyJudgesAChangeOfAttributesByTheGroupsTags(t *testing.T) {
	w := newWorld(t, Options{})
	b := w.networkWeb(NetworkSpec{Tags: Tags{"team": "blue"}})
	for _, test := range []struct{ action, team, code, after string }{
		{"DeregisterTargets", "blue", "AccessDenied", "true"},
		{"ModifyTargetGroupAttributes", "red", "AccessDenied", "true"},
		{"ModifyTargetGroupAttributes", "blue", "", "false"},
	} {
		ok(t, w.Enforce(document(`{"Effect": "Allow", "Action": "elasticloadbalancing:Describe*", "Resource": "*"},
			{"Effect": "Allow", "Action": "elasticloadbalancing:`+test.action+`", "Resource": "arn:aws:elasticloadbalancing:*:*:targetgroup/*",
			"Condition": {"StringEquals": {"aws:ResourceTag/team": "`+test.team+`"}}}`)))
		equal(t, test.code, w.modify(b, cutsUnhealthyAttribute, "false"))
		equal(t, test.after, w.attribute(b, cutsUnhealthyAttribute))
	}
}
