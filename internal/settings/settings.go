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

// Settings is the whole file. make generate copies each field's comment to docs/reference.md.
type Settings struct {
	// If given, `offramp.dev/v1alpha1`.
	APIVersion string `yaml:"apiVersion"`
	// If given, `Settings`.
	Kind string `yaml:"kind"`
	// The name in the cluster's AWS tags. A balancer tagged for another cluster is refused, and Auto Scaling groups are
	// found by the tag `kubernetes.io/cluster/NAME`. Default: required.
	ClusterName string `yaml:"clusterName"`
	// Where the lease and the placeholders are.
	// By default `$POD_NAMESPACE`, then the kubeconfig's namespace, then `default`. Default: offramp's own.
	Namespace string `yaml:"namespace"`
	// Address of the HTTP API and the metrics.
	Listen string `yaml:"listen"`
	// An address, such as `localhost:6060`, at which to serve Go profiles under `/debug/pprof/`.
	ProfileListen string `yaml:"profileListen"`

	// `observe` [only records](try-it.md#observe-mode).
	// `off` protects nothing, and [undoes everything](install.md#removing-it).
	Mode    Mode    `yaml:"mode"`
	Enforce Enforce `yaml:"enforce"`
	// A list of the only namespaces whose pods are watched and held. Default: all.
	IngressNamespaces []string `yaml:"ingressNamespaces"`
	// How long to go on serving after SIGTERM, while the Service still sends requests. The chart sets 7 s,
	// so that a drain's next try, after 5 s, is answered and its connection closed in good order.
	ShutdownDelay time.Duration `yaml:"shutdownDelay"`

	// Which [pods behind a balancer](pods.md#which-pods) are protected beside the presets': `labelled`, for those that
	// have the label `offramp.dev/protect=true` or whose namespace has, or `all`.
	Protect Protect `yaml:"protect"`
	// The [proxies that are protected](pods.md#which-pods) with no label of ours:
	// `ingress-nginx`, `traefik`, `envoy-gateway`.
	Presets []PresetName `yaml:"presets"`
	// Balancers that no Service, binding or group leads to: a list of Classic balancers' names and target groups' ARNs.
	Balancers []string `yaml:"balancers"`
	// [Correct the two AWS defaults](install.md#what-offramp-changes-on-a-balancer) that cut requests whatever offramp
	// waits for.
	CorrectBalancers bool `yaml:"correctBalancers"`
	// What forwards node ports: `kube-proxy`, or `other`, which may not forward to a terminating pod.
	// `auto` is `other` on a node whose conditions name Cilium or Calico.
	DataPlane DataPlane `yaml:"dataPlane"`
	// Have the agent [watch the traffic](how-it-works.md#the-witness) of each target that leaves.
	// The chart sets this where it runs the agent for that.
	Witness bool `yaml:"witness"`
	// How long a new pod must have been Ready before it counts as capacity.
	WarmUp        time.Duration `yaml:"warmUp"`
	ServiceLimits ServiceLimits `yaml:"serviceLimits"`

	// When a cordoned node leaves its balancers:
	// `immediately`, or `on-drain`, which waits until it is really being removed.
	Cordon      CordonMode  `yaml:"cordon"`
	Settle      Settle      `yaml:"settle"`
	ReleaseAt   ReleaseAt   `yaml:"releaseAt"`
	Holds       Holds       `yaml:"holds"`
	Webhooks    Webhooks    `yaml:"webhooks"`
	StopHook    StopHook    `yaml:"stopHook"`
	Placeholder Placeholder `yaml:"placeholder"`
	AWS         AWS         `yaml:"aws"`
	AutoScaling AutoScaling `yaml:"autoScaling"`
	Queue       Queue       `yaml:"queue"`
	Notices     Notices     `yaml:"notices"`
	LongJobs    LongJobs    `yaml:"longJobs"`
	Pacing      Pacing      `yaml:"pacing"`
	Serving     Serving     `yaml:"serving"`
	// Have [the HTTP API](operating.md#access) ask every caller but localhost for a bearer token
	// whose user may list Departures.
	APIAuth bool `yaml:"apiAuth"`
	// Send [notifications](operating.md#notifications) of pods' starts and finishes too, and not only
	// of their forced releases.
	NotifyOfPods bool `yaml:"notifyOfPods"`
	// A list of further taint keys that mean a node is being removed.
	Taints  []string `yaml:"taints"`
	History History  `yaml:"history"`
	Doctor  Doctor   `yaml:"doctor"`

	LeaderElection LeaderElection `yaml:"leaderElection"`
}

// Covers reports whether the pods of a namespace are offramp's concern.
func (s *Settings) Covers(namespace string) bool {
	return len(s.IngressNamespaces) == 0 || slices.Contains(s.IngressNamespaces, namespace)
}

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
	// How long a Classic Load Balancer may still send new connections to a target that it reports as leaving.
	// After that the target is *quiet*. The balancer cuts its connections at its draining timeout, so settle ends 5 s
	// before that at the latest, or half way through a timeout of 6 to 10 s.
	CLB time.Duration `yaml:"clb"`
	// The same for an NLB.
	NLB time.Duration `yaml:"nlb"`
	// The same for an ALB.
	ALB time.Duration `yaml:"alb"`
	// Added to settle for the last target of a zone, where cross-zone balancing is off.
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
	// When a node is released: at `quiet`, or at `drained`, when connection draining has ended too.
	Node Point `yaml:"node"`
	// The same for an ingress pod. At `quiet`, the proxy closes its connections while the balancer is still draining them.
	Pod Point `yaml:"pod"`
}

// Holds has the ceilings of the holds, and the graces around them.
type Holds struct {
	// The longest that an eviction is held.
	Eviction time.Duration `yaml:"eviction"`
	// The longest that a workload controller's deletion of a protected pod is held.
	// Never more than four fifths of a Deployment's progress deadline.
	Rollout time.Duration `yaml:"rollout"`
	// The longest that our lifecycle hook holds an instance. It also ends ahead of the hook's global timeout.
	LifecycleHook time.Duration `yaml:"lifecycleHook"`
	// The longest that the gate refuses cluster-autoscaler, which gives up after its `--max-pod-eviction-time` of 120 s.
	// The stop hook can wait on.
	Autoscaler time.Duration `yaml:"autoscaler"`
	// The longest that aws-node-termination-handler is held. Its 120 s must cover the pods' exit too.
	TerminationHandler time.Duration `yaml:"terminationHandler"`
	// Unless zero, the longest hold on a spot node, where neither a queue nor the agent would show a notice.
	UnwatchedSpot time.Duration `yaml:"unwatchedSpot"`
	// How long a new cordon or eviction stands before a node that reads as schedulable withdraws it.
	// Also how long a deleted Departure keeps its placeholder for the next one.
	CauseGrace time.Duration `yaml:"causeGrace"`
	// How long a replacement pod that does not exist yet still counts as coming.
	ReplacementGrace time.Duration `yaml:"replacementGrace"`
	// A released pod that is not terminating after this long is taken to stay, and its node is registered again.
	WithdrawAfter time.Duration `yaml:"withdrawAfter"`
}

// Webhooks sets up the admission server.
type Webhooks struct {
	// Serve the admission webhooks. Without them no drain or rollout is held, and no stop hook is injected.
	Enabled bool `yaml:"enabled"`
	// Address of the webhooks.
	Listen string `yaml:"listen"`
	// Folder with their `tls.crt` and `tls.key`.
	CertDir string `yaml:"certDir"`
	// Hold a workload controller's deletion of a protected pod. If off, only the stop hook covers a rollout.
	HoldDeletes bool `yaml:"holdDeletes"`

	// The name of offramp's Service and of its two webhook configurations.
	Name string `yaml:"name"`
	// A Secret in which offramp keeps a certificate authority of its own, in place of `webhooks.certDir`.
	CertSecret string `yaml:"certSecret"`
	// That authority's lifetime. It is replaced when a third is left.
	CertLifetime time.Duration `yaml:"certLifetime"`
	// How often the leader checks that the API server really calls the webhooks.
	CheckInterval time.Duration `yaml:"checkInterval"`
}

// StopHook sets up the wait that is injected into ingress pods.
type StopHook struct {
	// Address at which stopping pods ask whether they may go on.
	Listen string `yaml:"listen"`
	// The `http://` address at which pods reach `stopHook.listen`.
	// By default `http://NAME.NAMESPACE.svc:PORT`, with the name in `webhooks.name`. Default: from the namespace.
	URL string `yaml:"url"`
	// The longest that the stop hook waits.
	Cap time.Duration `yaml:"cap"`
	// The time that kube-proxy gets to learn of a change.
	// The stop hook first sleeps this long, and a pod's release waits this long after the floor has allowed it.
	KubeProxyLag time.Duration `yaml:"kubeProxyLag"`
	// Time for the pod's own preStop and exit.
	// A shorter grace period is raised to `stopHook.cap`, plus the pod's own fixed waits, plus this.
	ExitAllowance time.Duration `yaml:"exitAllowance"`
}

// Placeholder describes the pod that keeps a drain from returning.
type Placeholder struct {
	// Image of the pod that keeps a drain from returning. It holds the drain even if it never starts.
	Image string `yaml:"image"`
	// Further labels for that pod, as `name: value` lines.
	Labels map[string]string `yaml:"labels"`
	// Its CPU request and limit.
	CPU string `yaml:"cpu"`
	// Its memory request and limit.
	Memory string `yaml:"memory"`
}

// AWS says how hard offramp may use the load balancer APIs.
type AWS struct {
	// Overrides `AWS_REGION` and the profile's region. Default: the SDK's.
	Region string `yaml:"region"`
	// The budget for calls to both load balancer APIs together, retries included. Auto Scaling calls are outside it.
	CallsPerSecond float64 `yaml:"callsPerSecond"`
	// How many calls of that budget can be made at once.
	Burst int `yaml:"burst"`
	// Deadline of each attempt at a load balancer call, and of each Auto Scaling call with its retries.
	CallTimeout time.Duration `yaml:"callTimeout"`
	// How often a balancer is read while a departure waits for it to change.
	PollInterval time.Duration `yaml:"pollInterval"`
	// How often it is read otherwise. At least `aws.pollInterval`.
	// While nothing departs, a balancer with over 300 targets waits this long for each 300,
	// and target groups with ip targets wait this long for each 12 of them.
	IdleInterval time.Duration `yaml:"idleInterval"`
	// The oldest read on which a check of the floor or a deregistration may rest. At least `aws.pollInterval`.
	MaxReadAge time.Duration `yaml:"maxReadAge"`
	// How often the balancers of an unchanged Service are looked up again.
	// Target groups with ip targets wait this long for each 50 of them.
	DiscoveryInterval time.Duration `yaml:"discoveryInterval"`
}

// AutoScaling names our lifecycle hook.
type AutoScaling struct {
	// Look for instances that our lifecycle hook holds.
	Enabled bool `yaml:"enabled"`
	// The name of that hook. offramp extends and completes no other.
	HookName string `yaml:"hookName"`
	// How often to look. At most 15 s, half of the shortest heartbeat timeout.
	PollInterval time.Duration `yaml:"pollInterval"`
	// Put that hook on each of the cluster's groups that lacks it, if `autoScaling.enabled` is on.
	CreateHook bool `yaml:"createHook"`
	// The timeout of a hook that offramp creates: how long a scale-in waits while offramp is down.
	HeartbeatTimeout time.Duration `yaml:"heartbeatTimeout"`
}

// Notices says what follows from AWS's notices, whether the queue or the agent brings them.
type Notices struct {
	// How long before its scheduled maintenance a node is drained.
	MaintenanceLead time.Duration `yaml:"maintenanceLead"`
	// Drain a node on a rebalance recommendation.
	DrainOnRebalance bool `yaml:"drainOnRebalance"`
	// How many nodes are out for that reason at once.
	RebalanceAtOnce int `yaml:"rebalanceAtOnce"`
	// How long after the recommendation a node that is still there is put back.
	RebalanceLimit time.Duration `yaml:"rebalanceLimit"`
}

// EveryNamespace stands for all of them in LongJobs.Namespaces.
const EveryNamespace = "*"

// LongJobs says which pods may keep an instance past holds.lifecycleHook, and for how long.
type LongJobs struct {
	// A list of the namespaces that may have [long jobs](nodes.md#long-jobs-and-scale-ins), or `["*"]`.
	Namespaces []string `yaml:"namespaces"`
	// The longest that their pods keep an instance. It also ends ahead of the hook's global timeout.
	Limit time.Duration `yaml:"limit"`
	// Protect an instance from scale-in while a long job runs on it.
	ProtectInstances bool `yaml:"protectInstances"`
}

// Allows reports whether a namespace may have long jobs.
func (l LongJobs) Allows(namespace string) bool {
	return slices.Contains(l.Namespaces, namespace) || slices.Contains(l.Namespaces, EveryNamespace)
}

// Pacing bounds offramp's own drains.
type Pacing struct {
	// How many of the nodes that offramp drains move their pods at once.
	NodesAtOnce int `yaml:"nodesAtOnce"`
}

// Serving sets up the Node condition, and the launch hook that waits for it.
type Serving struct {
	// Keep the Node condition `offramp.dev/Serving`.
	Enabled bool `yaml:"enabled"`
	// The name of a launch hook to complete once that condition is true. `autoScaling.createHook` creates it too.
	LaunchHook string `yaml:"launchHook"`
	// When that hook is completed all the same.
	LaunchLimit time.Duration `yaml:"launchLimit"`
}

// Doctor sets up the findings that the controller serves.
type Doctor struct {
	// Serve [the doctor's findings](try-it.md#the-doctor).
	// That needs the right to list workloads. ConfigMaps are read only in the namespaces that `ingressNamespaces` names,
	// and in offramp's own.
	Enabled bool `yaml:"enabled"`
	// How often the cluster is read for them.
	Interval time.Duration `yaml:"interval"`
}

// History bounds the finished departures that are kept.
type History struct {
	// How long a finished Departure is kept, or the summary that has taken its place.
	MaxAge time.Duration `yaml:"maxAge"`
	// How many nodes' Departures are kept, and how many pods'. The oldest go first.
	// Those of pods leave [a summary of each rollout](operating.md#history).
	MaxCount int `yaml:"maxCount"`
}

// LeaderElection sets up the lease.
type LeaderElection struct {
	// Elect a leader, as more than one replica must.
	Enabled bool `yaml:"enabled"`
	// How long a lost leader keeps the lease. With no renewal for three times this, the webhooks hold nothing.
	LeaseDuration time.Duration `yaml:"leaseDuration"`
}
