# offramp's IAM role, its queue with the rules that fill it, and its lifecycle hooks. First:
#
#   offramp iam-policy --cluster-name NAME > policy.json

terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 5.29" }
  }
}

variable "cluster_name" {
  type = string
}

variable "auto_scaling_groups" {
  description = "The groups to put the lifecycle hook on, where autoScaling.createHook is off."
  type        = set(string)
  default     = []
}

variable "existing_role" {
  description = "The name of the role that offramp has already. It then gets the queue, and no role or association is made."
  type        = string
  default     = ""
}

variable "namespace" {
  type    = string
  default = "offramp"
}

variable "service_account" {
  type    = string
  default = "offramp"
}

locals {
  # A ServiceAccount can have only one association.
  roles = var.existing_role == "" ? 1 : 0

  rules = {
    instance = jsonencode({
      source = ["aws.ec2"]
      detail-type = [
        "EC2 Spot Instance Interruption Warning",
        "EC2 Capacity Reservation Instance Interruption Warning",
        "EC2 Instance Rebalance Recommendation",
        "EC2 Instance State-change Notification",
      ]
    })
    health = jsonencode({
      source      = ["aws.health"]
      detail-type = ["AWS Health Event"]
      detail      = { service = ["EC2"], eventTypeCategory = ["scheduledChange"] }
    })
    lifecycle = jsonencode({
      source      = ["aws.autoscaling"]
      detail-type = ["EC2 Instance-terminate Lifecycle Action"]
    })
  }
}

resource "aws_sqs_queue" "offramp" {
  name_prefix               = "offramp-"
  message_retention_seconds = 3600
  # EventBridge cannot use the AWS-managed KMS key.
  sqs_managed_sse_enabled = true
}

resource "aws_cloudwatch_event_rule" "offramp" {
  for_each      = local.rules
  name_prefix   = "offramp-${each.key}-"
  event_pattern = each.value
}

resource "aws_cloudwatch_event_target" "offramp" {
  for_each = aws_cloudwatch_event_rule.offramp
  rule     = each.value.name
  arn      = aws_sqs_queue.offramp.arn
}

# Whoever can send to the queue can have a node drained.
resource "aws_sqs_queue_policy" "offramp" {
  queue_url = aws_sqs_queue.offramp.url
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = "events.amazonaws.com" }
      Action    = "sqs:SendMessage"
      Resource  = aws_sqs_queue.offramp.arn
      Condition = { ArnEquals = { "aws:SourceArn" = [for rule in aws_cloudwatch_event_rule.offramp : rule.arn] } }
    }]
  })
}

resource "aws_autoscaling_lifecycle_hook" "offramp" {
  for_each               = var.auto_scaling_groups
  autoscaling_group_name = each.value
  name                   = "offramp"
  lifecycle_transition   = "autoscaling:EC2_INSTANCE_TERMINATING"
  heartbeat_timeout      = 60
  default_result         = "CONTINUE"
}

resource "aws_iam_role" "offramp" {
  count       = local.roles
  name_prefix = "offramp-"
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = "pods.eks.amazonaws.com" }
      Action    = ["sts:AssumeRole", "sts:TagSession"]
    }]
  })
}

resource "aws_iam_role_policy" "offramp" {
  count  = local.roles
  name   = "offramp"
  role   = aws_iam_role.offramp[0].id
  policy = file("${path.module}/policy.json")
}

resource "aws_iam_role_policy" "queue" {
  name = "offramp-queue"
  role = coalesce(var.existing_role, one(aws_iam_role.offramp[*].id))
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect   = "Allow"
      Action   = ["sqs:DeleteMessage", "sqs:ReceiveMessage"]
      Resource = aws_sqs_queue.offramp.arn
    }]
  })
}

resource "aws_eks_pod_identity_association" "offramp" {
  count           = local.roles
  cluster_name    = var.cluster_name
  namespace       = var.namespace
  service_account = var.service_account
  role_arn        = aws_iam_role.offramp[0].arn
}

output "queue_url" {
  description = "The chart's settings.queue.url."
  value       = aws_sqs_queue.offramp.url
}
