package cloud

import (
	"github.com/offramp-dev/offramp/lab/internal/cloud/model"
	"github.com/offramp-dev/offramp/lab/internal/cloud/wire"
)

// The types of the parts, so that a caller needs only this package.
//
//nolint:revive // each is explained where it is declared
type (
	Options      = model.Options
	Unverified   = model.Unverified
	Tail         = model.Tail
	Tags         = model.Tags
	Balancer     = model.Balancer
	BalancerSpec = model.BalancerSpec
	ClassicSpec  = model.ClassicSpec
	NetworkSpec  = model.NetworkSpec
	Listener     = model.Listener
	HealthCheck  = model.HealthCheck
	Entrance     = model.Entrance
	Loss         = model.Loss
	Member       = model.Member
	State        = model.State
	TargetGroup  = model.TargetGroup
	GroupSpec    = model.GroupSpec
	Target       = model.Target
	TargetType   = model.TargetType
	Group        = model.Group
	Hook         = model.Hook
	Result       = model.Result
	DialFunc     = model.DialFunc

	Call   = wire.Call
	Outage = wire.Outage
	Stall  = wire.Stall
	Moment = wire.Moment
)

// Their constants.
const (
	Region      = model.Region
	Zone        = model.Zone
	MaxZones    = model.MaxZones
	VPC         = model.VPC
	Subnet      = model.Subnet
	None        = model.None
	QueueURL    = model.QueueURL
	SpotWarning = model.SpotWarning

	Initial         = model.Initial
	Healthy         = model.Healthy
	Unhealthy       = model.Unhealthy
	Draining        = model.Draining
	InstanceTargets = model.InstanceTargets
	IPv4Targets     = model.IPv4Targets
	IPv6Targets     = model.IPv6Targets

	PendingWait                = model.PendingWait
	InService                  = model.InService
	Terminating                = model.Terminating
	TerminatingWait            = model.TerminatingWait
	TerminatingProceed         = model.TerminatingProceed
	WarmedPendingWait          = model.WarmedPendingWait
	WarmedRunning              = model.WarmedRunning
	WarmedTerminatingWait      = model.WarmedTerminatingWait
	ReplacingRootVolume        = model.ReplacingRootVolume
	ReplacingRootVolumeWait    = model.ReplacingRootVolumeWait
	ReplacingRootVolumeProceed = model.ReplacingRootVolumeProceed
	RootVolumeReplaced         = model.RootVolumeReplaced
	Continue                   = model.Continue
	Abandon                    = model.Abandon

	AccessKeyID      = wire.AccessKeyID
	SecretAccessKey  = wire.SecretAccessKey
	OwnerAccessKeyID = wire.OwnerAccessKeyID
	BeforeEffect     = wire.BeforeEffect
	AfterEffect      = wire.AfterEffect

	NoOutage       = wire.NoOutage
	Errors         = wire.Errors
	Hangs          = wire.Hangs
	Empty          = wire.Empty
	Throttles      = wire.Throttles
	DeniesWrites   = wire.DeniesWrites
	StaleReads     = wire.StaleReads
	ExpiredToken   = wire.ExpiredToken
	ExpiresAtWrite = wire.ExpiresAtWrite
)

// Their functions and lists.
var (
	SourceAddress     = model.SourceAddress
	SourceAddressIPv6 = model.SourceAddressIPv6

	ZoneName = model.ZoneName
	Switches = model.Switches
	Outages  = wire.Outages
)
