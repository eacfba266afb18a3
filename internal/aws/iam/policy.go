// Package iam writes the least IAM policy that offramp needs. It calls nothing.
package iam

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/offramp-dev/offramp/internal/settings"
)

// Features are the settings that change what offramp calls.
type Features struct {
	AutoScaling, CreateHook, ProtectInstances, CorrectBalancers, SecurityGroups bool
	// ReadOnly leaves out every write, and Hookless those of the lifecycle hook.
	ReadOnly, Hookless bool
	// Named may be written to whatever their tags.
	Named settings.Named
	Queue settings.QueueName
}

// FeaturesOf takes settings that are valid.
func FeaturesOf(s *settings.Settings) Features {
	named, _ := s.NamedBalancers()
	queue, _ := s.Queue.Parse()
	return Features{ReadOnly: s.ReadOnly(), Hookless: !s.EnforcesNodes(), AutoScaling: s.AutoScaling.Enabled,
		CreateHook: s.AutoScaling.CreateHook, ProtectInstances: s.LongJobs.ProtectInstances, Named: named, Queue: queue,
		CorrectBalancers: s.CorrectBalancers, SecurityGroups: s.EnforcesNodes()}
}

// Policy is an IAM policy document.
type Policy struct {
	Version   string      `json:"Version"`
	Statement []statement `json:"Statement"`
}

type statement struct {
	Sid       string    `json:"Sid"`
	Effect    string    `json:"Effect"`
	Action    []string  `json:"Action"`
	Resource  []string  `json:"Resource"`
	Condition condition `json:"Condition,omitzero"`
}

// condition has no operator that reads wildcards.
type condition struct {
	Null         map[string]string `json:"Null,omitempty"`
	StringEquals map[string]string `json:"StringEquals,omitempty"`
}

// grant is some actions, and the resources that they act on.
type grant struct {
	actions, resources []string
}

const (
	balancing = "elasticloadbalancing"
	scaling   = "autoscaling"
)

// New returns the policy, or one sentence that names the fix for a bad scope.
func New(scope Scope, features Features) (Policy, error) {
	if err := scope.validate(); err != nil {
		return Policy{}, err
	}
	// AWS offers no resource and no tag to limit a read by.
	var inRegion condition
	if scope.Region != "" {
		inRegion.StringEquals = map[string]string{"aws:RequestedRegion": scope.Region}
	}
	var (
		readBalancers = grant{actions(balancing,
			"DescribeInstanceHealth", "DescribeLoadBalancerAttributes", "DescribeLoadBalancers", "DescribeTags",
			"DescribeTargetGroupAttributes", "DescribeTargetGroups", "DescribeTargetHealth"), []string{"*"}}
		classic = grant{actions(balancing, "DeregisterInstancesFromLoadBalancer", "RegisterInstancesWithLoadBalancer"),
			scope.arn(balancing, "loadbalancer/*")}
		targets = grant{actions(balancing, "DeregisterTargets", "RegisterTargets"), scope.arn(balancing, "targetgroup/*/*")}

		readGroups = grant{
			actions(scaling, "DescribeAutoScalingGroups", "DescribeLifecycleHooks", "DescribeScalingActivities",
				"DescribeWarmPool"), []string{"*"},
		}
		hooks = grant{actions(scaling, "CompleteLifecycleAction", "RecordLifecycleActionHeartbeat"),
			scope.arn(scaling, "autoScalingGroup:*:autoScalingGroupName/*")}

		// Its value is "owned" or "shared".
		clusterTag = hasTag(clusterTagPrefix + scope.Cluster)
	)
	if features.CorrectBalancers {
		targets.actions = append(targets.actions, actions(balancing, "ModifyTargetGroupAttributes")...)
	}
	// The conditions of one statement must all hold, so each owner's tag needs its own.
	// Only the cloud controller makes Classic balancers. Its tag also serves for a balancer that people made.
	statements := []statement{
		allow("ReadBalancers", inRegion, readBalancers, grant{actions("ec2", "DescribeNetworkInterfaces"), nil}),
		allow("CloudControllerTargets", clusterTag, classic, targets),
		allow("LegacyCloudControllerTargets", tagIs("KubernetesCluster", scope.Cluster), classic, targets),
		allow("LoadBalancerControllerTargets", tagIs("elbv2.k8s.aws/cluster", scope.Cluster), targets),
		allow("AutoModeTargets", tagIs("eks:eks-cluster-name", scope.Cluster), targets),
	}
	if names := features.Named.Classic; len(names) > 0 {
		classic.resources = nil
		for _, name := range names {
			classic.resources = append(classic.resources, scope.arn(balancing, "loadbalancer/"+name)...)
		}
		statements = append(statements, allow("NamedClassicBalancers", condition{}, classic))
	}
	if arns := features.Named.TargetGroups; len(arns) > 0 {
		statements = append(statements, allow("NamedTargetGroups", condition{}, grant{targets.actions, arns}))
	}
	if features.ReadOnly {
		statements = statements[:1]
	}
	if features.SecurityGroups {
		statements = append(statements,
			allow("ReadInstances", inRegion, grant{actions("ec2", "DescribeInstances"), []string{"*"}}))
	}
	if features.AutoScaling {
		statements = append(statements, allow("ReadGroups", inRegion, readGroups))
	}
	if features.AutoScaling && !features.Hookless {
		statements = append(statements, allow("LifecycleHook", clusterTag, hooks))
	}
	if features.CreateHook {
		statements = append(statements, allow("CreateHook",
			clusterTag, grant{actions(scaling, "DeleteLifecycleHook", "PutLifecycleHook"), hooks.resources}))
	}
	if features.ProtectInstances {
		statements = append(
			statements, allow("ProtectInstances", clusterTag, grant{actions(scaling, "SetInstanceProtection"), hooks.resources}))
	}
	if queue := features.Queue; queue.Name != "" {
		statements = append(statements, readQueue(scope, queue))
	}
	return Policy{Version: "2012-10-17", Statement: statements}, nil
}

func readQueue(scope Scope, queue settings.QueueName) statement {
	owner := Scope{Partition: scope.Partition, Region: cmp.Or(queue.Region, scope.Region), Account: queue.Account}
	if queue.Region != "" {
		owner.Partition = PartitionOf(queue.Region)
	}
	return allow("Queue", condition{},
		grant{actions("sqs", "DeleteMessage", "ReceiveMessage"), owner.arn("sqs", queue.Name)})
}

func allow(sid string, when condition, grants ...grant) statement {
	s := statement{Sid: sid, Effect: "Allow", Condition: when}
	for _, g := range grants {
		s.Action, s.Resource = slices.Concat(s.Action, g.actions), slices.Concat(s.Resource, g.resources)
	}
	return s
}

func actions(service string, names ...string) []string {
	qualified := make([]string, len(names))
	for i, name := range names {
		qualified[i] = service + ":" + name
	}
	return qualified
}

func (s Scope) arn(service, resource string) []string {
	partition := cmp.Or(s.Partition, PartitionOf(s.Region))
	return []string{
		fmt.Sprintf("arn:%s:%s:%s:%s:%s", partition, service, cmp.Or(s.Region, "*"), cmp.Or(s.Account, "*"), resource),
	}
}

func hasTag(key string) condition {
	return condition{Null: map[string]string{"aws:ResourceTag/" + key: "false"}}
}

func tagIs(key, value string) condition {
	return condition{StringEquals: map[string]string{"aws:ResourceTag/" + key: value}}
}
