package notice

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

// MaxMessageBytes is SQS's own limit.
const MaxMessageBytes = 1 << 20

// Kind is what a message or a notice is about.
type Kind string

// The kinds. Those from KindSpot on are also kinds of notice.
const (
	KindTest            Kind = "test-notification"
	KindUnrelated       Kind = "unrelated"
	KindLaunchHook      Kind = "launch-lifecycle-hook"
	KindTerminationHook Kind = "termination-lifecycle-hook"

	KindSpot        Kind = "spot-interruption"
	KindRebalance   Kind = "rebalance-recommendation"
	KindMaintenance Kind = "scheduled-event"
	KindStateChange Kind = "state-change"
)

// Message is one from the queue, in our own words.
type Message struct {
	Kind Kind
	// Format is how it was wrapped, such as "EventBridge through SNS".
	Format string
	// Time is when AWS sent it. It is zero if the message does not say, which only one without notices may do.
	Time time.Time
	// Detail is AWS's own word for what happens: an action, a state or a code.
	Detail string

	InstanceIDs []string
	// Group and Hook are those of a lifecycle hook.
	Group, Hook string
	// Notices has one for each instance, for the kinds that are notices.
	Notices map[string]Notice
}

// envelope has the fields that tell the formats apart.
type envelope struct {
	lifecycle
	Event string
	Time  string

	// SNS.
	Type, Message string

	// EventBridge.
	Source     string          `json:"source"`
	DetailType string          `json:"detail-type"`
	Detail     json.RawMessage `json:"detail"`
	Resources  []string        `json:"resources"`
}

type lifecycle struct {
	AutoScalingGroupName, LifecycleHookName, LifecycleTransition, EC2InstanceID string
	Origin, Destination                                                         string
}

// ParseMessage reads a message's body:
// flat JSON from Auto Scaling, or an EventBridge event, either of them perhaps through SNS.
func ParseMessage(body []byte) (Message, error) {
	if len(body) > MaxMessageBytes {
		return Message{}, errors.New("it is larger than 1 MiB, which no SQS message can be")
	}
	var e envelope
	if err := decode(body, &e); err != nil {
		return Message{}, err
	}
	switch e.Type {
	case "SubscriptionConfirmation", "UnsubscribeConfirmation":
		return Message{Kind: KindUnrelated, Format: "SNS", Detail: e.Type}, nil
	case "Notification":
		var inner envelope
		if err := decode([]byte(e.Message), &inner); err != nil {
			return Message{}, fmt.Errorf("in SNS's Message: %w", err)
		}
		m, err := inner.read()
		m.Format += " through SNS"
		return m, err
	}
	return e.read()
}

func decode[T any](text []byte, into *T) error {
	if len(bytes.TrimSpace(text)) == 0 {
		return errors.New("it is empty")
	}
	err := json.Unmarshal(text, into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: it is not JSON: %w", lineAt(text, syntax.Offset), err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field == "" {
			return fmt.Errorf("it is a JSON %s, not an object", mismatch.Value)
		}
		return fmt.Errorf("line %d: %s cannot be a JSON %s",
			lineAt(text, mismatch.Offset), strings.TrimPrefix(mismatch.Field, "lifecycle."), mismatch.Value)
	}
	return err
}

func lineAt(text []byte, offset int64) int {
	return 1 + bytes.Count(text[:max(0, min(int(offset), len(text))-1)], []byte("\n"))
}

func (e *envelope) read() (m Message, err error) {
	m.Format = "flat JSON"
	if e.Time != "" {
		if m.Time, err = parseTime("time", e.Time); err != nil {
			return Message{}, err
		}
	}
	switch {
	case e.DetailType != "":
		m.Format = "EventBridge"
		err = e.readEvent(&m)
	case e.Event == "autoscaling:TEST_NOTIFICATION":
		m.Kind, m.Group = KindTest, e.AutoScalingGroupName
	case e.LifecycleTransition != "":
		err = e.readHook(&m)
	case strings.HasPrefix(e.Event, "autoscaling:"):
		m.Kind, m.Detail = KindUnrelated, e.Event
	default:
		err = errors.New(
			"it has no detail-type, LifecycleTransition or Event, so it is from neither EventBridge nor Auto Scaling")
	}
	if err != nil {
		return Message{}, err
	}
	return m, nil
}

func (l lifecycle) readHook(m *Message) error {
	switch l.LifecycleTransition {
	case "autoscaling:EC2_INSTANCE_TERMINATING":
		m.Kind = KindTerminationHook
	case "autoscaling:EC2_INSTANCE_LAUNCHING":
		m.Kind = KindLaunchHook
	default:
		return fmt.Errorf("LifecycleTransition cannot be %.60q", l.LifecycleTransition)
	}
	if l.AutoScalingGroupName == "" || l.LifecycleHookName == "" {
		return errors.New("it lacks AutoScalingGroupName or LifecycleHookName")
	}
	m.Group, m.Hook, m.InstanceIDs = l.AutoScalingGroupName, l.LifecycleHookName, []string{l.EC2InstanceID}
	if l.Origin != "" && l.Destination != "" {
		m.Detail = l.Origin + " to " + l.Destination
	}
	return checkInstanceID("EC2InstanceId", l.EC2InstanceID)
}

func checkInstanceID(field, id string) error {
	switch {
	case id == "":
		return fmt.Errorf("%s is missing", field)
	case !isInstanceID(id):
		return fmt.Errorf("%s cannot be %.60q, which is no instance id", field, id)
	}
	return nil
}

// AWS Health and instance metadata write a day with one digit, which time.RFC1123 refuses.
var timeLayouts = []string{time.RFC3339, "Mon, 2 Jan 2006 15:04:05 GMT", "2 Jan 2006 15:04:05 GMT"}

func parseTime(field, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, fmt.Errorf("%s is missing", field)
	}
	for _, layout := range timeLayouts {
		// A later year could not be stored as JSON, once a notice's length is added.
		if t, err := time.Parse(layout, text); err == nil && t.Year() >= 2000 && t.Year() < 9000 {
			return t.UTC().Truncate(time.Second), nil
		}
	}
	return time.Time{}, fmt.Errorf("%s cannot be %.60q, which is no time as AWS writes one", field, text)
}
