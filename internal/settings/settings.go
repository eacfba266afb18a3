// Package settings holds everything an operator can set, with its default.
package settings

import (
	"slices"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// The version and kind that a settings file names.
const (
	APIVersion = "offramp.dev/v1alpha1"
	Kind       = "Settings"
)

// Settings is the whole file. docs/settings.md explains each field.
type Settings struct {
	APIVersion  string `yaml:"apiVersion"`
	Kind        string `yaml:"kind"`
	ClusterName string `yaml:"clusterName"`
	Namespace   string `yaml:"namespace"`
	Listen      string `yaml:"listen"`

	Mode              Mode          `yaml:"mode"`
	IngressNamespaces []string      `yaml:"ingressNamespaces"`
	ShutdownDelay     time.Duration `yaml:"shutdownDelay"`

	Presets []PresetName `yaml:"presets"`
	// Balancers has Classic balancers' names and target groups' ARNs.
	Balancers     []string      `yaml:"balancers"`
	DataPlane     DataPlane     `yaml:"dataPlane"`
	WarmUp        time.Duration `yaml:"warmUp"`
	ServiceLimits ServiceLimits `yaml:"serviceLimits"`

	Cordon       CordonMode  `yaml:"cordon"`
	Settle       Settle      `yaml:"settle"`
	ReleaseAt    ReleaseAt   `yaml:"releaseAt"`
	Holds        Holds       `yaml:"holds"`
	Webhooks     Webhooks    `yaml:"webhooks"`
	StopHook     StopHook    `yaml:"stopHook"`
	Placeholder  Placeholder `yaml:"placeholder"`
	AWS          AWS         `yaml:"aws"`
	AutoScaling  AutoScaling `yaml:"autoScaling"`
	Queue        Queue       `yaml:"queue"`
	Notices      Notices     `yaml:"notices"`
	LongJobs     LongJobs    `yaml:"longJobs"`
	Pacing       Pacing      `yaml:"pacing"`
	Serving      Serving     `yaml:"serving"`
	APIAuth      bool        `yaml:"apiAuth"`
	NotifyOfPods bool        `yaml:"notifyOfPods"`
	// Taints has the keys of further taints that mean a node is being removed.
	Taints  []string `yaml:"taints"`
	History History  `yaml:"history"`

	LeaderElection LeaderElection `yaml:"leaderElection"`
}

// Covers reports whether the ingress pods of a namespace are offramp's concern.
func (s *Settings) Covers(namespace string) bool {
	return len(s.IngressNamespaces) == 0 || slices.Contains(s.IngressNamespaces, namespace)
}

// Mode says what offramp run does.
type Mode string

// The modes.
const (
	ModeEnforce Mode = "enforce"
	ModeOff     Mode = "off"
)

// DataPlane says what forwards a node port's connections to pods.
type DataPlane string

// The data planes. Only kube-proxy is known to forward to a terminating pod.
const (
	DataPlaneAuto      DataPlane = "auto"
	DataPlaneKubeProxy DataPlane = "kube-proxy"
	DataPlaneOther     DataPlane = "other"
)

// CordonMode says when a cordoned node leaves its balancers.
type CordonMode string

// The cordon modes.
const (
	CordonImmediately CordonMode = "immediately"
	CordonOnDrain     CordonMode = "on-drain"
)

// Valid reports whether the mode is one of the two.
func (m CordonMode) Valid() bool { return m == CordonImmediately || m == CordonOnDrain }

// Settle is how long AWS may still send new connections to a leaving target.
type Settle struct {
	CLB time.Duration `yaml:"clb"`
	NLB time.Duration `yaml:"nlb"`
	ALB time.Duration `yaml:"alb"`
	// DNSTTL is added for the last target of a zone, whose address clients keep for so long.
	DNSTTL time.Duration `yaml:"dnsTTL"`
}

// For returns the settle of one kind of balancer.
func (s Settle) For(kind v1alpha1.BalancerKind) time.Duration {
	switch kind {
	case v1alpha1.KindCLB:
		return s.CLB
	case v1alpha1.KindNLB:
		return s.NLB
	case v1alpha1.KindALB:
		return s.ALB
	}
	return s.Longest()
}

// Longest returns the settle that is safe for every kind.
func (s Settle) Longest() time.Duration { return max(s.CLB, s.NLB, s.ALB) }

// Point is a point in a target's leaving at which a hold can end.
type Point string

// The release points.
const (
	Quiet   Point = "quiet"
	Drained Point = "drained"
)

// ReleaseAt is the release point of each kind of subject.
type ReleaseAt struct {
	Node Point `yaml:"node"`
	Pod  Point `yaml:"pod"`
}

// Holds has the ceilings of the holds, and the graces around them.
type Holds struct {
	Eviction           time.Duration `yaml:"eviction"`
	Rollout            time.Duration `yaml:"rollout"`
	LifecycleHook      time.Duration `yaml:"lifecycleHook"`
	Autoscaler         time.Duration `yaml:"autoscaler"`
	TerminationHandler time.Duration `yaml:"terminationHandler"`
	UnwatchedSpot      time.Duration `yaml:"unwatchedSpot"`
	CauseGrace         time.Duration `yaml:"causeGrace"`
	ReplacementGrace   time.Duration `yaml:"replacementGrace"`
	WithdrawAfter      time.Duration `yaml:"withdrawAfter"`
}

// Webhooks sets up the admission server.
type Webhooks struct {
	Enabled     bool   `yaml:"enabled"`
	Listen      string `yaml:"listen"`
	CertDir     string `yaml:"certDir"`
	HoldDeletes bool   `yaml:"holdDeletes"`

	Name          string        `yaml:"name"`
	CertSecret    string        `yaml:"certSecret"`
	CertLifetime  time.Duration `yaml:"certLifetime"`
	CheckInterval time.Duration `yaml:"checkInterval"`
}

// StopHook sets up the wait that is injected into ingress pods.
type StopHook struct {
	Listen        string        `yaml:"listen"`
	URL           string        `yaml:"url"`
	Cap           time.Duration `yaml:"cap"`
	KubeProxyLag  time.Duration `yaml:"kubeProxyLag"`
	ExitAllowance time.Duration `yaml:"exitAllowance"`
}

// Placeholder describes the pod that keeps a drain from returning.
type Placeholder struct {
	Image  string            `yaml:"image"`
	Labels map[string]string `yaml:"labels"`
	CPU    string            `yaml:"cpu"`
	Memory string            `yaml:"memory"`
}

// AWS says how hard offramp may use the load balancer APIs.
type AWS struct {
	Region            string        `yaml:"region"`
	CallsPerSecond    float64       `yaml:"callsPerSecond"`
	Burst             int           `yaml:"burst"`
	CallTimeout       time.Duration `yaml:"callTimeout"`
	PollInterval      time.Duration `yaml:"pollInterval"`
	IdleInterval      time.Duration `yaml:"idleInterval"`
	MaxReadAge        time.Duration `yaml:"maxReadAge"`
	DiscoveryInterval time.Duration `yaml:"discoveryInterval"`
}

// AutoScaling names our lifecycle hook.
type AutoScaling struct {
	Enabled          bool          `yaml:"enabled"`
	HookName         string        `yaml:"hookName"`
	PollInterval     time.Duration `yaml:"pollInterval"`
	CreateHook       bool          `yaml:"createHook"`
	HeartbeatTimeout time.Duration `yaml:"heartbeatTimeout"`
}

// Notices says what follows from AWS's notices, whether the queue or the agent brings them.
type Notices struct {
	MaintenanceLead  time.Duration `yaml:"maintenanceLead"`
	DrainOnRebalance bool          `yaml:"drainOnRebalance"`
	RebalanceAtOnce  int           `yaml:"rebalanceAtOnce"`
	RebalanceLimit   time.Duration `yaml:"rebalanceLimit"`
}

// EveryNamespace stands for all of them in LongJobs.Namespaces.
const EveryNamespace = "*"

// LongJobs says which pods may keep an instance past holds.lifecycleHook, and for how long.
type LongJobs struct {
	Namespaces       []string      `yaml:"namespaces"`
	Limit            time.Duration `yaml:"limit"`
	ProtectInstances bool          `yaml:"protectInstances"`
}

// Allows reports whether a namespace may have long jobs.
func (l LongJobs) Allows(namespace string) bool {
	return slices.Contains(l.Namespaces, namespace) || slices.Contains(l.Namespaces, EveryNamespace)
}

// Pacing bounds offramp's own drains.
type Pacing struct {
	NodesAtOnce int `yaml:"nodesAtOnce"`
}

// Serving sets up the Node condition, and the launch hook that waits for it.
type Serving struct {
	Enabled     bool          `yaml:"enabled"`
	LaunchHook  string        `yaml:"launchHook"`
	LaunchLimit time.Duration `yaml:"launchLimit"`
}

// History bounds the finished departures that are kept.
type History struct {
	MaxAge   time.Duration `yaml:"maxAge"`
	MaxCount int           `yaml:"maxCount"`
}

// LeaderElection sets up the lease.
type LeaderElection struct {
	Enabled       bool          `yaml:"enabled"`
	LeaseDuration time.Duration `yaml:"leaseDuration"`
}

// Default returns the settings that apply where nothing else is said.
func Default() Settings {
	return Settings{
		Listen:    ":8080",
		Mode:      ModeEnforce,
		Cordon:    CordonImmediately,
		Settle:    Settle{CLB: 15 * time.Second, NLB: 120 * time.Second, ALB: 30 * time.Second, DNSTTL: time.Minute},
		ReleaseAt: ReleaseAt{Node: Drained, Pod: Quiet},

		Presets:       []PresetName{IngressNginx},
		DataPlane:     DataPlaneAuto,
		WarmUp:        10 * time.Second,
		ServiceLimits: ServiceLimits{MaxSettle: 3 * time.Minute},

		Holds: Holds{
			Eviction:           10 * time.Minute,
			Rollout:            8 * time.Minute,
			LifecycleHook:      15 * time.Minute,
			Autoscaler:         100 * time.Second,
			TerminationHandler: 90 * time.Second,
			UnwatchedSpot:      45 * time.Second,
			CauseGrace:         10 * time.Second,
			ReplacementGrace:   10 * time.Second,
			WithdrawAfter:      30 * time.Second,
		},
		Webhooks: Webhooks{
			Enabled: true, Listen: ":9443", CertDir: "/etc/offramp/certs", HoldDeletes: true,
			Name: "offramp", CertLifetime: 365 * 24 * time.Hour, CheckInterval: time.Minute,
		},
		StopHook: StopHook{
			Listen:        ":8081",
			Cap:           4 * time.Minute,
			KubeProxyLag:  3 * time.Second,
			ExitAllowance: 30 * time.Second,
		},
		Placeholder: Placeholder{Image: "registry.k8s.io/pause:3.10", CPU: "1m", Memory: "16Mi"},
		AWS: AWS{
			CallsPerSecond:    4,
			Burst:             20,
			CallTimeout:       10 * time.Second,
			PollInterval:      2 * time.Second,
			IdleInterval:      30 * time.Second,
			MaxReadAge:        15 * time.Second,
			DiscoveryInterval: 5 * time.Minute,
		},
		AutoScaling:    AutoScaling{Enabled: true, HookName: "offramp", PollInterval: 10 * time.Second, HeartbeatTimeout: time.Minute},
		Notices:        Notices{MaintenanceLead: 30 * time.Minute, RebalanceAtOnce: 1, RebalanceLimit: 30 * time.Minute},
		LongJobs:       LongJobs{Limit: 90 * time.Minute},
		Pacing:         Pacing{NodesAtOnce: 1},
		Serving:        Serving{LaunchLimit: 10 * time.Minute},
		History:        History{MaxAge: 7 * 24 * time.Hour, MaxCount: 1000},
		LeaderElection: LeaderElection{Enabled: true, LeaseDuration: 15 * time.Second},
	}
}
