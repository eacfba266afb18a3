package autoscaling

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/smithy-go"
)

// activityPages bounds the search for a termination's cause. The newest activities come first.
const activityPages = 10

// Member is an instance's place in a group. Group is empty for one that is in none of the cluster's.
type Member struct {
	InstanceID, Group    string
	InService, Protected bool
}

// Member returns what the last Poll saw. listed is false until one has listed the groups.
func (h *Hooks) Member(instanceID string) (member Member, listed bool) {
	groups, _ := h.listed()
	for _, group := range groups {
		for _, instance := range group.Instances {
			if aws.ToString(instance.InstanceId) == instanceID {
				return Member{
					InstanceID: instanceID, Group: aws.ToString(group.AutoScalingGroupName),
					InService: instance.LifecycleState == types.LifecycleStateInService,
					Protected: aws.ToBool(instance.ProtectedFromScaleIn),
				}, true
			}
		}
	}
	return Member{InstanceID: instanceID}, groups != nil
}

// Protect sets or ends an instance's protection from scale-in. One that is already on its way out is no error.
func (h *Hooks) Protect(ctx context.Context, member Member, on bool) error {
	if member.Group == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, h.callTimeout)
	defer cancel()
	_, err := h.api.SetInstanceProtection(ctx, &autoscaling.SetInstanceProtectionInput{
		AutoScalingGroupName: &member.Group, InstanceIds: []string{member.InstanceID}, ProtectedFromScaleIn: &on,
	})
	if refusal, ok := errors.AsType[smithy.APIError](err); err == nil || ok && refusal.ErrorCode() == "ValidationError" {
		return nil
	}
	return fmt.Errorf("set the scale-in protection of %s: %w", member.InstanceID, err)
}

// addCauses looks up why the group terminates each instance, in its own words.
func (h *Hooks) addCauses(ctx context.Context, group string, actions []*Action) error {
	ctx, cancel := context.WithTimeout(ctx, h.callTimeout)
	defer cancel()
	pages := autoscaling.NewDescribeScalingActivitiesPaginator(h.api,
		&autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: &group})
	for read, left := 0, len(actions); read < activityPages && left > 0 && pages.HasMorePages(); read++ {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return fmt.Errorf("list the activities of %s: %w", group, err)
		}
		for _, activity := range page.Activities {
			description := aws.ToString(activity.Description)
			for _, action := range actions {
				if action.Cause == "" && strings.Contains(description, action.InstanceID) &&
					!strings.HasPrefix(description, "Launching") {
					action.Cause = fmt.Sprintf("%.1024s", aws.ToString(activity.Cause))
					left--
				}
			}
		}
	}
	return nil
}

// Terminated has the instances that the last Poll saw past every hook, on their way down.
func (h *Hooks) Terminated() (ids []string) {
	groups, _ := h.listed()
	for _, group := range groups {
		for _, instance := range group.Instances {
			if state := instance.LifecycleState; state == types.LifecycleStateTerminatingProceed ||
				state == types.LifecycleStateTerminated {
				ids = append(ids, aws.ToString(instance.InstanceId))
			}
		}
	}
	return ids
}
