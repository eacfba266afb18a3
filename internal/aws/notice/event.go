package notice

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// spotWarning is how long before a reclaim EC2 sends its event, which holds no deadline.
const spotWarning = 2 * time.Minute

type instanceDetail struct {
	InstanceID string `json:"instance-id"`
	Action     string `json:"instance-action"`
	State      string `json:"state"`
}

type healthDetail struct {
	EventArn, Service, EventTypeCode, EventTypeCategory, StatusCode, StartTime, EndTime string

	AffectedEntities []struct{ EntityValue, Status string }
}

// readEvent reads an EventBridge event. One of another kind is no fault: a rule may be wider than we need.
func (e *envelope) readEvent(m *Message) error {
	switch e.Source + ": " + e.DetailType {
	case "aws.autoscaling: EC2 Instance-terminate Lifecycle Action",
		"aws.autoscaling: EC2 Instance-launch Lifecycle Action":
		detail, err := detailOf[lifecycle](e)
		if err != nil {
			return err
		}
		return detail.readHook(m)
	case "aws.ec2: EC2 Spot Instance Interruption Warning",
		"aws.ec2: EC2 Capacity Reservation Instance Interruption Warning":
		return e.readInstanceEvent(m, KindSpot)
	case "aws.ec2: EC2 Instance Rebalance Recommendation":
		return e.readInstanceEvent(m, KindRebalance)
	case "aws.ec2: EC2 Instance State-change Notification":
		return e.readInstanceEvent(m, KindStateChange)
	case "aws.health: AWS Health Event":
		return e.readHealthEvent(m)
	}
	m.Kind, m.Detail = KindUnrelated, fmt.Sprintf("%s from %s", e.DetailType, cmp.Or(e.Source, "no source"))
	return nil
}

func detailOf[T any](e *envelope) (detail T, err error) {
	if err := decode(e.Detail, &detail); err != nil {
		return detail, fmt.Errorf("in detail: %w", err)
	}
	return detail, nil
}

func (e *envelope) readInstanceEvent(m *Message, kind Kind) error {
	detail, err := detailOf[instanceDetail](e)
	if err = cmp.Or(err, checkInstanceID("detail.instance-id", detail.InstanceID), e.needsTime()); err != nil {
		return err
	}
	m.Kind, m.Detail = kind, cmp.Or(detail.Action, detail.State)
	notice := Notice{Kind: kind, Time: m.Time, Detail: clip(m.Detail)}
	switch {
	case kind == KindRebalance:
	case kind == KindSpot && detail.Action == "hibernate":
		notice.Deadline = m.Time
	case kind == KindSpot:
		notice.Deadline = m.Time.Add(spotWarning)
	case slices.Contains([]string{"stopping", "stopped", "shutting-down", "terminated"}, detail.State):
		notice.Deadline = m.Time
	case detail.State == "pending", detail.State == "running":
		notice.Over = true
	default:
		return fmt.Errorf("detail.state cannot be %.60q", detail.State)
	}
	m.InstanceIDs, m.Notices = []string{detail.InstanceID}, map[string]Notice{detail.InstanceID: notice}
	return nil
}

func (e *envelope) needsTime() error {
	if e.Time == "" {
		return errors.New("time is missing")
	}
	return nil
}

func (e *envelope) readHealthEvent(m *Message) error {
	detail, err := detailOf[healthDetail](e)
	if m.Kind, m.Detail = KindUnrelated, detail.EventTypeCode; err != nil || detail.Service != "EC2" ||
		detail.EventTypeCategory != "scheduledChange" {
		return err
	}
	notice := Notice{
		Kind: KindMaintenance, ID: clip(detail.EventArn[strings.LastIndex(detail.EventArn, "/")+1:]),
		Time: m.Time, Detail: clip(detail.EventTypeCode),
	}
	if notice.Deadline, err = parseTime("detail.startTime", detail.StartTime); err == nil && detail.EndTime != "" {
		notice.End, err = parseTime("detail.endTime", detail.EndTime)
	}
	if err = cmp.Or(err, e.needsTime()); err != nil {
		return err
	}
	m.Notices = map[string]Notice{}
	// An entity is an id or an ARN, and may be a volume or a host.
	add := func(entity, status string) {
		id := entity[strings.LastIndex(entity, "/")+1:]
		if _, known := m.Notices[id]; !known && isInstanceID(id) {
			notice.Over = detail.StatusCode == "closed" || status == "RESOLVED"
			m.Kind, m.InstanceIDs, m.Notices[id] = KindMaintenance, append(m.InstanceIDs, id), notice
		}
	}
	for _, entity := range detail.AffectedEntities {
		add(entity.EntityValue, entity.Status)
	}
	for _, resource := range e.Resources {
		add(resource, "")
	}
	return nil
}

// clip bounds a text that is kept on a Node.
func clip(text string) string { return fmt.Sprintf("%.128s", text) }
