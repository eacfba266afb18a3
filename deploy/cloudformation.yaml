AWSTemplateFormatVersion: "2010-09-09"
Description: offramp's IAM role, its queue with the rules that fill it, and a lifecycle hook

Parameters:
  ClusterName:
    Type: String
    AllowedPattern: "[0-9A-Za-z][A-Za-z0-9_-]{0,99}"
  Namespace:
    Type: String
    Default: offramp
  ServiceAccount:
    Type: String
    Default: offramp
  ExistingRole:
    Type: String
    Default: ""
    Description: The name of the role that offramp has already. It then gets the queue, and no role or association is made.
  OIDCProvider:
    Type: String
    Default: ""
    Description: For IRSA, the cluster's issuer with no https://. Leave it empty for EKS Pod Identity.
  AutoScalingGroup:
    Type: String
    Default: ""
    Description: A group to put the lifecycle hook on, where autoScaling.createHook is off.
  ChangeGroups:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Allow the role that is made here what longJobs.protectInstances needs.

Conditions:
  UsesPodIdentity: !Equals [!Ref OIDCProvider, ""]
  MakesRole: !Equals [!Ref ExistingRole, ""]
  # A ServiceAccount can have only one.
  MakesAssociation: !And [!Condition MakesRole, !Condition UsesPodIdentity]
  HasGroup: !Not [!Equals [!Ref AutoScalingGroup, ""]]
  ChangesGroups: !Equals [!Ref ChangeGroups, "true"]

Resources:
  Queue:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 3600
      # EventBridge cannot use the AWS-managed KMS key.
      SqsManagedSseEnabled: true

  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref Queue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # Whoever can send to the queue can have a node drained.
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt Queue.Arn
            Condition:
              ArnEquals:
                aws:SourceArn: [!GetAtt InstanceRule.Arn, !GetAtt HealthRule.Arn, !GetAtt LifecycleRule.Arn]

  InstanceRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.ec2]
        detail-type:
          - EC2 Spot Instance Interruption Warning
          - EC2 Capacity Reservation Instance Interruption Warning
          - EC2 Instance Rebalance Recommendation
          - EC2 Instance State-change Notification
      Targets: [{Id: offramp, Arn: !GetAtt Queue.Arn}]

  HealthRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.health]
        detail-type: [AWS Health Event]
        detail:
          service: [EC2]
          eventTypeCategory: [scheduledChange]
      Targets: [{Id: offramp, Arn: !GetAtt Queue.Arn}]

  LifecycleRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.autoscaling]
        detail-type: [EC2 Instance-terminate Lifecycle Action]
      Targets: [{Id: offramp, Arn: !GetAtt Queue.Arn}]

  Hook:
    Type: AWS::AutoScaling::LifecycleHook
    Condition: HasGroup
    Properties:
      AutoScalingGroupName: !Ref AutoScalingGroup
      LifecycleHookName: offramp
      LifecycleTransition: autoscaling:EC2_INSTANCE_TERMINATING
      HeartbeatTimeout: 60
      DefaultResult: CONTINUE

  # The policies are text, because CloudFormation cannot put a parameter in a condition's key.
  # They are part of the role, because AWS::IAM::RolePolicy takes no text.
  Role:
    Type: AWS::IAM::Role
    Condition: MakesRole
    Properties:
      AssumeRolePolicyDocument: !If
        - UsesPodIdentity
        - Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Principal: {Service: pods.eks.amazonaws.com}
              Action: [sts:AssumeRole, sts:TagSession]
        - !Sub |
          {"Version": "2012-10-17", "Statement": [{
            "Effect": "Allow", "Action": "sts:AssumeRoleWithWebIdentity",
            "Principal": {"Federated": "arn:${AWS::Partition}:iam::${AWS::AccountId}:oidc-provider/${OIDCProvider}"},
            "Condition": {"StringEquals": {
              "${OIDCProvider}:sub": "system:serviceaccount:${Namespace}:${ServiceAccount}", "${OIDCProvider}:aud": "sts.amazonaws.com"}}}]}
      Policies:
        - PolicyName: offramp-main
          PolicyDocument: !Sub |
            {"Version": "2012-10-17", "Statement": [
              {"Sid": "ReadBalancers", "Effect": "Allow",
                "Action": [
                  "elasticloadbalancing:DescribeInstanceHealth",
                  "elasticloadbalancing:DescribeLoadBalancerAttributes",
                  "elasticloadbalancing:DescribeLoadBalancers",
                  "elasticloadbalancing:DescribeTags",
                  "elasticloadbalancing:DescribeTargetGroupAttributes",
                  "elasticloadbalancing:DescribeTargetGroups",
                  "elasticloadbalancing:DescribeTargetHealth",
                  "ec2:DescribeNetworkInterfaces"],
                "Resource": ["*"],
                "Condition": {"StringEquals": {"aws:RequestedRegion": "${AWS::Region}"}}},
              {"Sid": "CloudControllerTargets", "Effect": "Allow",
                "Action": [
                  "elasticloadbalancing:DeregisterInstancesFromLoadBalancer",
                  "elasticloadbalancing:RegisterInstancesWithLoadBalancer",
                  "elasticloadbalancing:DeregisterTargets",
                  "elasticloadbalancing:RegisterTargets",
                  "elasticloadbalancing:ModifyTargetGroupAttributes"],
                "Resource": [
                  "arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:loadbalancer/*",
                  "arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:targetgroup/*/*"],
                "Condition": {"Null": {"aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": "false"}}},
              {"Sid": "LegacyCloudControllerTargets", "Effect": "Allow",
                "Action": [
                  "elasticloadbalancing:DeregisterInstancesFromLoadBalancer",
                  "elasticloadbalancing:RegisterInstancesWithLoadBalancer",
                  "elasticloadbalancing:DeregisterTargets",
                  "elasticloadbalancing:RegisterTargets",
                  "elasticloadbalancing:ModifyTargetGroupAttributes"],
                "Resource": [
                  "arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:loadbalancer/*",
                  "arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:targetgroup/*/*"],
                "Condition": {"StringEquals": {"aws:ResourceTag/KubernetesCluster": "${ClusterName}"}}},
              {"Sid": "LoadBalancerControllerTargets", "Effect": "Allow",
                "Action": [
                  "elasticloadbalancing:DeregisterTargets",
                  "elasticloadbalancing:RegisterTargets",
                  "elasticloadbalancing:ModifyTargetGroupAttributes"],
                "Resource": ["arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:targetgroup/*/*"],
                "Condition": {"StringEquals": {"aws:ResourceTag/elbv2.k8s.aws/cluster": "${ClusterName}"}}},
              {"Sid": "AutoModeTargets", "Effect": "Allow",
                "Action": [
                  "elasticloadbalancing:DeregisterTargets",
                  "elasticloadbalancing:RegisterTargets",
                  "elasticloadbalancing:ModifyTargetGroupAttributes"],
                "Resource": ["arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:targetgroup/*/*"],
                "Condition": {"StringEquals": {"aws:ResourceTag/eks:eks-cluster-name": "${ClusterName}"}}},
              {"Sid": "ReadInstances", "Effect": "Allow",
                "Action": ["ec2:DescribeInstances"],
                "Resource": ["*"],
                "Condition": {"StringEquals": {"aws:RequestedRegion": "${AWS::Region}"}}},
              {"Sid": "ReadGroups", "Effect": "Allow",
                "Action": [
                  "autoscaling:DescribeAutoScalingGroups",
                  "autoscaling:DescribeLifecycleHooks",
                  "autoscaling:DescribeScalingActivities",
                  "autoscaling:DescribeWarmPool"],
                "Resource": ["*"],
                "Condition": {"StringEquals": {"aws:RequestedRegion": "${AWS::Region}"}}},
              {"Sid": "LifecycleHook", "Effect": "Allow",
                "Action": ["autoscaling:CompleteLifecycleAction", "autoscaling:RecordLifecycleActionHeartbeat"],
                "Resource": ["arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*:autoScalingGroupName/*"],
                "Condition": {"Null": {"aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": "false"}}},
              {"Sid": "CreateHook", "Effect": "Allow",
                "Action": ["autoscaling:DeleteLifecycleHook", "autoscaling:PutLifecycleHook"],
                "Resource": ["arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*:autoScalingGroupName/*"],
                "Condition": {"Null": {"aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": "false"}}}]}
        - !If
          - ChangesGroups
          - PolicyName: offramp-protection
            PolicyDocument: !Sub |
              {"Version": "2012-10-17", "Statement": [
                {"Sid": "ProtectInstances", "Effect": "Allow",
                  "Action": ["autoscaling:SetInstanceProtection"],
                  "Resource": ["arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*:autoScalingGroupName/*"],
                  "Condition": {"Null": {"aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": "false"}}}]}
          - !Ref AWS::NoValue

  QueueReading:
    Type: AWS::IAM::RolePolicy
    Properties:
      RoleName: !If [MakesRole, !Ref Role, !Ref ExistingRole]
      PolicyName: offramp-queue
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: Queue
            Effect: Allow
            Action: [sqs:DeleteMessage, sqs:ReceiveMessage]
            Resource: [!Sub "${Queue.Arn}"]

  PodIdentity:
    Type: AWS::EKS::PodIdentityAssociation
    Condition: MakesAssociation
    Properties:
      ClusterName: !Ref ClusterName
      Namespace: !Ref Namespace
      ServiceAccount: !Ref ServiceAccount
      RoleArn: !GetAtt Role.Arn

Outputs:
  QueueURL:
    Description: The chart's settings.queue.url
    Value: !Ref Queue
  RoleARN:
    Condition: MakesRole
    Description: With IRSA, the ServiceAccount's annotation eks.amazonaws.com/role-arn
    Value: !GetAtt Role.Arn
