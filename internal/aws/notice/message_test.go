package notice

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var sent = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)

func sample(t testing.TB, name string) string {
	t.Helper()
	body, err := os.ReadFile(filepath.Join("testdata", "messages", name+".json")) //nolint:gosec // the test's own
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}

func TestMessagesAreRead(t *testing.T) {
	one := []string{"i-0aaa"}
	hook := func(format, detail string) Message {
		return Message{Kind: KindTerminationHook, Format: format, Time: sent, Detail: detail, InstanceIDs: one, Group: "nodes", Hook: "offramp"}
	}
	event := func(format string, n Notice) Message {
		n.Time = sent
		return Message{Kind: n.Kind, Format: format, Time: sent, Detail: n.Detail, InstanceIDs: one, Notices: map[string]Notice{"i-0aaa": n}}
	}
	spot := Notice{Kind: KindSpot, Deadline: sent.Add(2 * time.Minute), Detail: "terminate"}
	retirement := Notice{Kind: KindMaintenance, ID: "e1", Time: sent, Deadline: time.Date(2030, 1, 9, 5, 0, 0, 0, time.UTC), Detail: "AWS_EC2_INSTANCE_RETIREMENT_SCHEDULED"}
	resolved := retirement
	resolved.Over = true
	edit := func(name, old, with string) string { return strings.Replace(sample(t, name), old, with, 1) }

	for name, test := range map[string]struct {
		body string
		want Message
	}{
		"the test notification":   {sample(t, "test"), Message{Kind: KindTest, Format: "flat JSON", Time: sent, Group: "nodes"}},
		"a hook, directly":        {sample(t, "hook-flat"), hook("flat JSON", "")},
		"a hook, through SNS":     {sample(t, "hook-sns"), hook("flat JSON through SNS", "")},
		"a hook from EventBridge": {sample(t, "hook-eventbridge"), hook("EventBridge", "AutoScalingGroup to WarmPool")},
		"a spot notice":           {sample(t, "spot"), event("EventBridge", spot)},
		"the same through SNS":    {`{"Type": "Notification", "Message": ` + strconv.Quote(sample(t, "spot")) + `}`, event("EventBridge through SNS", spot)},
		"hibernation is at once":  {edit("spot", `"terminate"`, `"hibernate"`), event("EventBridge", Notice{Kind: KindSpot, Deadline: sent, Detail: "hibernate"})},
		"a capacity reservation":  {sample(t, "capacity-reservation"), event("EventBridge", spot)},
		"a rebalance":             {sample(t, "rebalance"), event("EventBridge", Notice{Kind: KindRebalance})},
		"a stop":                  {sample(t, "state-change"), event("EventBridge", Notice{Kind: KindStateChange, Deadline: sent, Detail: "stopping"})},
		"a start":                 {edit("state-change", "stopping", "running"), event("EventBridge", Notice{Kind: KindStateChange, Detail: "running", Over: true})},
		"a retirement": {sample(t, "health"), Message{
			Kind: KindMaintenance, Format: "EventBridge", Time: sent, Detail: retirement.Detail,
			InstanceIDs: []string{"i-0aaa", "i-0bbb"}, Notices: map[string]Notice{"i-0aaa": retirement, "i-0bbb": resolved},
		}},
		"an outage is not scheduled": {edit("health", "scheduledChange", "issue"), Message{Kind: KindUnrelated, Format: "EventBridge", Time: sent, Detail: retirement.Detail}},
		"another source's look-alike": {
			edit("spot", "aws.ec2", "my.app"),
			Message{Kind: KindUnrelated, Format: "EventBridge", Time: sent, Detail: "EC2 Spot Instance Interruption Warning from my.app"},
		},
	} {
		got, err := ParseMessage([]byte(test.body))
		if diff := cmp.Diff(test.want, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got)\n%s", name, err, diff)
		}
	}
}

func TestAMalformedMessageGetsItsCause(t *testing.T) {
	edit := func(name, old, with string) string { return strings.Replace(sample(t, name), old, with, 1) }
	for body, want := range map[string]string{
		" \n":                                    "it is empty",
		"{\n\"a\": 1,\n}":                        "line 3: it is not JSON",
		"[]":                                     "a JSON array, not an object",
		"null":                                   "neither EventBridge nor Auto Scaling",
		`{"Type": "Notification"}`:               "in SNS's Message: it is empty",
		strings.Repeat(" ", MaxMessageBytes+1):   "larger than 1 MiB",
		edit("hook-flat", `"i-0aaa"`, "7"):       "EC2InstanceId cannot be a JSON number",
		edit("hook-flat", "i-0aaa", "web-1"):     `EC2InstanceId cannot be "web-1"`,
		edit("hook-flat", "_TERMINATING", "_NO"): "LifecycleTransition cannot be",
		edit("spot", `"instance-id"`, `"id"`):    "detail.instance-id is missing",
		edit("spot", `"time"`, `"when"`):         "time is missing",
		edit("spot", "2030-01", "2030-13"):       `time cannot be "2030-13`,
		edit("state-change", "stopping", "odd"):  `detail.state cannot be "odd"`,
		edit("health", "Wed, 9 Jan", "soon"):     "detail.startTime cannot be",
	} {
		if _, err := ParseMessage([]byte(body)); err == nil || !strings.Contains(strings.ToLower(err.Error()), strings.ToLower(want)) {
			t.Errorf("%.80q gives %v, not %q", body, err, want)
		}
	}
}

func FuzzParseMessage(f *testing.F) {
	for _, name := range []string{"test", "hook-flat", "hook-sns", "hook-eventbridge", "spot", "rebalance", "state-change", "health"} {
		f.Add([]byte(sample(f, name)))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		m, err := ParseMessage(body)
		if err != nil {
			return
		}
		if m.Kind == "" || m.Hook != "" && len(m.InstanceIDs) != 1 {
			t.Fatalf("it is read as %+v", m)
		}
		for _, id := range m.InstanceIDs {
			notice, has := m.Notices[id]
			if InstanceID(id) != id || has == (m.Hook != "") {
				t.Fatalf("%q is read as an instance, in %+v", id, m)
			}
			// Whatever is read can be kept on a Node.
			stored := Notices{InstanceID: id}.With(notice).String()
			if back, ok := ParseNotices(stored, id); has && (!ok || len(stored) > 4096 || !back.Notices[0].Deadline.Equal(notice.Deadline) || notice.Time.IsZero()) {
				t.Fatalf("%+v is stored as %s", notice, stored)
			}
		}
	})
}

func TestTheLaterOfTwoNoticesCountsInEitherOrder(t *testing.T) {
	first := Notice{Kind: KindMaintenance, ID: "e1", Time: sent, Deadline: sent.Add(time.Hour)}
	for name, later := range map[string]Notice{
		"moved":                         {Kind: KindMaintenance, ID: "e1", Time: sent.Add(time.Second), Deadline: sent.Add(2 * time.Hour)},
		"called off in the same second": {Kind: KindMaintenance, ID: "e1", Time: sent, Over: true},
	} {
		for _, got := range []Notices{Notices{}.With(first).With(later), Notices{}.With(later).With(first).With(first)} {
			if diff := cmp.Diff([]Notice{later}, got.Notices); diff != "" {
				t.Errorf("%s (-want +got)\n%s", name, diff)
			}
		}
	}
}

func TestANodeKeepsOnlyTheNewestNotices(t *testing.T) {
	n := Notices{InstanceID: "i-0aaa"}
	for i := range 2 * maxNotices {
		n = n.With(Notice{Kind: KindMaintenance, ID: strconv.Itoa(i), Time: sent.Add(time.Duration(i) * time.Second)})
	}
	if back, ok := ParseNotices(n.String(), "i-0aaa"); !ok || len(back.Notices) != maxNotices || back.Notices[0].ID != strconv.Itoa(2*maxNotices-1) {
		t.Errorf("it keeps %+v", back)
	}
	if back, ok := ParseNotices(n.String(), "i-0bbb"); ok || len(back.Notices) > 0 {
		t.Errorf("another instance gets %+v", back)
	}
}
