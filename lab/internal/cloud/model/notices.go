package model

import (
	"fmt"
	"strconv"
	"time"
)

// SpotWarning is the time from a spot notice to the reclaim.
const SpotWarning = 2 * time.Minute

const (
	maintenanceWindow = 2 * time.Hour
	millisecondTime   = "2006-01-02T15:04:05.000Z"
)

// notices are what AWS has said of an instance. A zero time is none.
type notices struct {
	reclaimAt, rebalancedAt, maintenanceAt time.Time
}

// Reclaim gives a spot notice that is already so late, and terminates the instance when it is due, past any hook.
func (c *Cloud) Reclaim(id string, late time.Duration) error {
	return c.notify(id, func(i *instance) {
		sent := c.now.Add(-late).Truncate(time.Second)
		i.reclaimAt = sent.Add(SpotWarning)
		c.announce(fmt.Sprintf("%s is reclaimed in %s", id, i.reclaimAt.Sub(c.now).Round(time.Second)))
		c.sendSpotWarning(id, sent)
	})
}

// RecommendRebalance says that a spot instance is at risk. Nothing follows from it.
func (c *Cloud) RecommendRebalance(id string) error {
	return c.notify(id, func(i *instance) {
		i.rebalancedAt = c.now
		c.sendEvent("aws.ec2", "EC2 Instance Rebalance Recommendation", c.now, fmt.Sprintf(`{"instance-id": %q}`, id))
	})
}

// ScheduleReboot announces maintenance, and returns its time. The reboot itself is the caller's.
func (c *Cloud) ScheduleReboot(id string, in time.Duration) (at time.Time, err error) {
	err = c.notify(id, func(i *instance) {
		const healthTime = "Mon, 2 Jan 2006 15:04:05 GMT"
		at = c.now.Add(in).Truncate(time.Second).UTC()
		i.maintenanceAt = at
		c.sendEvent("aws.health", "AWS Health Event", c.now, fmt.Sprintf(`{
			"eventArn": "arn:aws:health:%[1]s::event/EC2/%[2]s/%[2]s_%[3]s", "service": "EC2", "eventTypeCode": %[2]q,
			"eventTypeCategory": "scheduledChange", "statusCode": "upcoming", "eventRegion": %[1]q, "startTime": %[4]q, "endTime": %[5]q,
			"page": "1", "totalPages": "1", "backupEvent": "false", "affectedEntities": [{"entityValue": %[6]q, "status": "PENDING"}]}`,
			Region, "AWS_EC2_INSTANCE_REBOOT_MAINTENANCE_SCHEDULED", UUID(), at.Format(healthTime), at.Add(maintenanceWindow).Format(healthTime), id))
	})
	return at, err
}

// SendForeignEvents sends so many spot notices, and a hook of the given name, all about another cluster's instances.
func (c *Cloud) SendForeignEvents(count int, hook string) error {
	group, err := c.CreateGroup("elsewhere-"+randomHex(4), Tags{"kubernetes.io/cluster/elsewhere": "owned"})
	if err != nil {
		return err
	}
	id := c.Launch(nil, nil)
	if err := group.PutHook(Hook{Name: hook}); err != nil {
		return err
	}
	if err := group.Add(id); err != nil {
		return err
	}
	if err := group.ScaleIn(id); err != nil {
		return err
	}
	defer c.lock()()
	for range count {
		c.sendSpotWarning("i-0"+randomHex(16), c.now)
	}
	return nil
}

func (c *Cloud) notify(id string, change func(*instance)) error {
	defer c.lock()()
	if !c.running(id) {
		return fmt.Errorf("give %s a notice: it is not running", id)
	}
	change(c.instances[id])
	return nil
}

func (c *Cloud) reclaimDue() {
	for _, i := range c.instances {
		if !i.reclaimAt.IsZero() && !c.now.Before(i.reclaimAt) {
			c.terminate(i)
		}
	}
}

func (c *Cloud) sendSpotWarning(id string, at time.Time) {
	c.sendEvent("aws.ec2", "EC2 Spot Instance Interruption Warning", at, fmt.Sprintf(`{"instance-id": %q, "instance-action": "terminate"}`, id))
}

func (c *Cloud) sendStateChange(id, state string) {
	c.sendEvent("aws.ec2", "EC2 Instance State-change Notification", c.now, fmt.Sprintf(`{"instance-id": %q, "state": %q}`, id, state))
}

func (c *Cloud) sendEvent(source, detailType string, at time.Time, detail string) {
	c.send(fmt.Sprintf(`{"version": "0", "id": %q, "detail-type": %q, "source": %q, "account": %q, "time": %q, "region": %q, "resources": [], "detail": %s}`,
		UUID(), detailType, source, AccountID, at.UTC().Format(time.RFC3339), Region, detail))
}

func (c *Cloud) flatMessage(fields string) string {
	return fmt.Sprintf(`{"Service": "AWS Auto Scaling", "Time": %q, "RequestId": %q, "AccountId": %q, %s}`, c.now.UTC().Format(millisecondTime), UUID(), AccountID, fields)
}

func (c *Cloud) sendTestNotification() {
	c.send(c.flatMessage(fmt.Sprintf(`"Event": "autoscaling:TEST_NOTIFICATION", "AutoScalingGroupName": "any", "AutoScalingGroupARN": %q`, GroupARN(UUID(), "any"))))
}

// sendLifecycleAction takes the three routes in turn: direct, EventBridge and SNS.
func (g *Group) sendLifecycleAction(m *groupMember, a *lifecycleAction) {
	c := g.cloud
	if c.queue == nil {
		return
	}
	fields := fmt.Sprintf(`"LifecycleActionToken": %q, "AutoScalingGroupName": %q, "LifecycleHookName": %q, "EC2InstanceId": %q, "LifecycleTransition": %q`,
		a.token, g.name, a.hook.Name, m.instance.id, a.hook.Transition())
	if m.replacing {
		fields += `, "Origin": "AutoScalingGroup", "Destination": "AutoScalingGroup", "Action": "ReplaceRootVolume"`
	}
	switch c.queue.hooksSent++; c.queue.hooksSent % 3 {
	case 1:
		c.send(c.flatMessage(fields))
	case 2:
		detailType := "EC2 Instance-terminate Lifecycle Action"
		if a.hook.Launch {
			detailType = "EC2 Instance-launch Lifecycle Action"
		}
		c.sendEvent("aws.autoscaling", detailType, c.now, "{"+fields+"}")
	default:
		c.send(fmt.Sprintf(`{"Type": "Notification", "MessageId": %q, "TopicArn": "arn:aws:sns:%s:%s:lab", "Subject": "Auto Scaling", "Timestamp": %q, "Message": %s}`,
			UUID(), Region, AccountID, c.now.UTC().Format(millisecondTime), strconv.Quote(c.flatMessage(fields))))
	}
}
