package scenario

import (
	"fmt"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
)

// CloudController is what a stall or restart step names to mean the cloud controller.
const CloudController = "CloudController"

// ProxyRules is what a stall step names to keep kube-proxy's rules as they are.
const ProxyRules = "KubeProxy"

// Leader is offramp's leader. As a node, it is the one that ran the leader when a step first named it.
const Leader = "leader"

// Witnesses is what a crash step names to end every agent's reports.
const Witnesses = "witnesses"

// Oldest is what a scaleIn step names to have the group pick: its oldest instance that is not protected.
const Oldest = "oldest"

// NoZone is what a zonalShift step names to end the shift.
const NoZone = "none"

// Every is what a rollout step names to restart all the ingresses at once.
const Every = "all"

// Step is one action, and the options that go with it.
type Step struct {
	Kubectl     Words         `yaml:"kubectl"`
	Helm        Words         `yaml:"helm"`
	Offramp     Words         `yaml:"offramp"`
	Apply       string        `yaml:"apply"`
	Rollout     string        `yaml:"rollout"`
	Evict       string        `yaml:"evict"`
	Churn       time.Duration `yaml:"churn"`
	Drain       string        `yaml:"drain"`
	Terminate   string        `yaml:"terminate"`
	Wait        time.Duration `yaml:"wait"`
	Stall       string        `yaml:"stall"`
	Resume      string        `yaml:"resume"`
	Crash       string        `yaml:"crash"`
	Restart     string        `yaml:"restart"`
	StopTraffic bool          `yaml:"stopTraffic"`
	Expect      *Expectation  `yaml:"expect"`

	// The faults.
	AWS    cloud.Outage  `yaml:"aws"`
	Outage time.Duration `yaml:"outage"`
	Depose bool          `yaml:"depose"`
	Chaos  time.Duration `yaml:"chaos"`
	Seed   int           `yaml:"seed"`
	// Unready names a node whose present pods fail their probes, For so long.
	Unready string `yaml:"unready"`
	// SlowAPI is a pointer, since 0s ends the fault.
	SlowAPI *time.Duration `yaml:"slowAPI"`

	// What AWS does.
	Launch        Words  `yaml:"launch"`
	ScaleIn       Words  `yaml:"scaleIn"`
	ToWarmPool    string `yaml:"toWarmPool"`
	Spot          Words  `yaml:"spot"`
	Rebalance     Words  `yaml:"rebalance"`
	Maintenance   string `yaml:"maintenance"`
	Send          string `yaml:"send"`
	ForeignEvents int    `yaml:"foreignEvents"`

	ReplaceRootVolume string `yaml:"replaceRootVolume"`
	// ZonalShift is a zone's name, or NoZone.
	ZonalShift string `yaml:"zonalShift"`

	// The removers. Argo names a Rollout, and the others nodes.
	Argo            string `yaml:"argo"`
	Autoscaler      string `yaml:"autoscaler"`
	Karpenter       string `yaml:"karpenter"`
	Handler         string `yaml:"handler"`
	Kured           string `yaml:"kured"`
	Upgrade         Words  `yaml:"upgrade"`
	Managed         string `yaml:"managed"`
	ReplaceCordoned int    `yaml:"replaceCordoned"`

	// NeverJoins launches an instance that becomes no Node. Because is the cause that Auto Scaling states for a scale-in.
	NeverJoins bool   `yaml:"neverJoins"`
	Because    string `yaml:"because"`
	// Late is the age of a spot notice when it arrives. After is the time from a remover's first sign to its removal.
	Late  time.Duration `yaml:"late"`
	After time.Duration `yaml:"after"`
	// Limit replaces how long a remover waits for pods to stop. GivesUp expects cluster-autoscaler to, with offramp.
	Limit   time.Duration `yaml:"limit"`
	GivesUp bool          `yaml:"givesUp"`
	// Forced has Karpenter delete the node with no taint before, as at a spot notice or an expiry.
	Forced bool `yaml:"forced"`

	// Within bounds the step. For is how long an expectation must go on holding once it is met.
	Within time.Duration `yaml:"within"`
	For    time.Duration `yaml:"for"`
	// Every makes an evictor take a refusal as final, until its next round so much later.
	Every time.Duration `yaml:"every"`
	// InterruptAfter ends a drain, or the wait for a rollout, that is still running, as Ctrl-C would.
	InterruptAfter time.Duration `yaml:"interruptAfter"`
	// Prints and NeverPrints check kubectl's output.
	Prints      string `yaml:"prints"`
	NeverPrints string `yaml:"neverPrints"`

	// Only keeps the step to some runs. Those of its Meanwhile have marks of their own.
	Only Only `yaml:"only"`

	// Meanwhile is taken while the step's command runs.
	Meanwhile []Step `yaml:"meanwhile"`

	// Line is where the step begins in its file.
	Line int `yaml:"-"`
}

// Expectation is a state of the cluster and the cloud. All its parts must hold at once.
type Expectation struct {
	Departures []Departures `yaml:"departures"`
	Event      *Event       `yaml:"event"`
	// Labelled counts the nodes that carry offramp's exclusion label.
	Labelled     *Range `yaml:"labelled"`
	Placeholders *Range `yaml:"placeholders"`
	// IngressPods counts terminating pods too.
	IngressPods *Range `yaml:"ingressPods"`

	// FailedOpen counts the webhook calls that got no answer, since the steps began.
	FailedOpen *Range `yaml:"failedOpen"`

	// These hold in every balancer.
	Registered *Range                 `yaml:"registered"`
	Healthy    *Range                 `yaml:"healthy"`
	Targets    map[string]TargetState `yaml:"targets"`
	// Attributes hold in every balancer that has the key.
	Attributes map[string]string `yaml:"attributes"`
	// Returned names a node that has left the balancers and been registered again.
	Returned string `yaml:"returned"`

	// AWSWrites counts the calls, since the lab started, that ask for a change.
	AWSWrites *Range `yaml:"awsWrites"`
	// WritesOnlyTo names the one ingress whose balancers have had such a call.
	WritesOnlyTo string `yaml:"writesOnlyTo"`
	// Stalled names an AWS action of which a call is being held by a stall.
	Stalled string `yaml:"stalled"`
	// Terminated, Running and InService name nodes.
	Terminated Words `yaml:"terminated"`
	Running    Words `yaml:"running"`
	InService  Words `yaml:"inService"`

	// Queued counts the queue's messages, Hooks the group's, and Protected its instances that are protected from scale-in.
	Queued    *Range `yaml:"queued"`
	Hooks     *Range `yaml:"hooks"`
	Protected *Range `yaml:"protected"`
	// Tainted counts the nodes with offramp's taint, and Cordoned those that are cordoned.
	Tainted  *Range `yaml:"tainted"`
	Cordoned *Range `yaml:"cordoned"`
	// ExposureWithin bounds the difference between the exposure that observe mode reports and the time for which requests were dropped.
	ExposureWithin time.Duration `yaml:"exposureWithin"`
	// ArrivalsWithin bounds the same, as a share, between the connections that a witness reports after the stop and those that failed.
	ArrivalsWithin float64 `yaml:"arrivalsWithin"`
	// ReleaseRatio bounds the first drain's length, over the time until its node's last connection had ended.
	ReleaseRatio float64 `yaml:"releaseRatio"`
	// ObjectWrites counts offramp's writes to Nodes and Pods, refused ones included.
	ObjectWrites *Range `yaml:"objectWrites"`
	// Metrics has samples of offramp's, named as /metrics writes them.
	Metrics map[string]Range `yaml:"metrics"`
	// Ready and Ended count pods by the beginning of their names.
	Ready map[string]Range `yaml:"ready"`
	Ended map[string]Range `yaml:"ended"`
}

// Departures selects Departures by the fields that are set, and says how many there must be.
type Departures struct {
	Kind     v1alpha1.SubjectKind `yaml:"kind"`
	Subject  string               `yaml:"subject"`
	Cause    v1alpha1.CauseType   `yaml:"cause"`
	Phase    v1alpha1.Phase       `yaml:"phase"`
	Reason   v1alpha1.Reason      `yaml:"reason"`
	Released v1alpha1.Reason      `yaml:"released"`
	Verdict  v1alpha1.Verdict     `yaml:"verdict"`
	// Risk is the reason for which the verdict is AtRisk.
	Risk v1alpha1.Reason `yaml:"risk"`
	// Message is a part of the release's message.
	Message string `yaml:"message"`
	// Status is a part of the status, as compact JSON.
	Status string `yaml:"status"`
	// Returns is how often someone else registered its targets again.
	Returns *Range `yaml:"returns"`
	// Count is at least one if left out.
	Count *Range `yaml:"count"`
}

// Event selects Kubernetes Events.
type Event struct {
	// Node is the node that the Event is about. Left out, any object will do.
	Node   string          `yaml:"node"`
	Reason v1alpha1.Reason `yaml:"reason"`
	// Message is a part of its message.
	Message string `yaml:"message"`
}

// TargetState is a node's standing in a balancer.
type TargetState string

// The states that a scenario can expect. Deregistered is draining or gone.
const (
	Registered   TargetState = "registered"
	Healthy      TargetState = "healthy"
	Deregistered TargetState = "deregistered"
	Gone         TargetState = "gone"
)

// Words is a command line: a list, or one string that is split at spaces.
type Words []string

// UnmarshalYAML accepts both forms.
func (w *Words) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*w = strings.Fields(node.Value)
		return nil
	}
	return node.Decode((*[]string)(w))
}

func (w Words) String() string { return strings.Join(w, ", ") }

// Range is written as a number, or as "2 or more".
type Range struct {
	Least int
	Open  bool
}

// UnmarshalYAML accepts both forms.
func (r *Range) UnmarshalYAML(node *yaml.Node) error {
	text := strings.Join(strings.Fields(node.Value), " ")
	_, err := fmt.Sscanf(text, "%d", &r.Least)
	r.Open = strings.HasSuffix(text, " or more")
	if err != nil || r.Least < 0 || r.String() != text {
		return fmt.Errorf(`line %d: %.40q is not a count; write a whole number, or "2 or more"`, node.Line, node.Value)
	}
	return nil
}

// Contains reports whether n is in the range.
func (r Range) Contains(n int) bool { return n == r.Least || r.Open && n > r.Least }

func (r Range) String() string {
	if r.Open {
		return fmt.Sprintf("%d or more", r.Least)
	}
	return fmt.Sprint(r.Least)
}

// actions describes each action that is set. A valid step has one.
func (s *Step) actions() []string {
	var set []string
	add := func(isSet bool, description string) {
		if isSet {
			set = append(set, description)
		}
	}
	add(len(s.Kubectl) > 0, "kubectl "+strings.Join(s.Kubectl, " "))
	add(len(s.Helm) > 0, "helm "+strings.Join(s.Helm, " "))
	add(len(s.Offramp) > 0, "offramp "+strings.Join(s.Offramp, " "))
	add(s.Apply != "", "apply a manifest")
	add(s.Rollout != "", "roll out "+s.Rollout)
	add(s.Evict != "", "evict the ingress pods of "+s.Evict)
	add(s.Churn != 0, "have a node join or leave every "+s.Churn.String())
	add(s.Drain != "", "drain "+s.Drain)
	add(s.Terminate != "", "terminate "+s.Terminate)
	add(len(s.Launch) > 0, "launch "+s.Launch.String())
	add(len(s.ScaleIn) > 0, "scale in "+s.ScaleIn.String())
	add(s.ToWarmPool != "", "return "+s.ToWarmPool+" to the warm pool")
	add(len(s.Spot) > 0, "give a spot notice to "+s.Spot.String())
	add(len(s.Rebalance) > 0, "recommend rebalancing "+s.Rebalance.String())
	add(s.Maintenance != "", "schedule a reboot of "+s.Maintenance)
	add(s.ReplaceRootVolume != "", "replace the root volume of "+s.ReplaceRootVolume)
	add(s.ZonalShift != "", "shift traffic away from "+s.ZonalShift)
	add(s.Send != "", "send a message")
	add(s.ForeignEvents != 0, fmt.Sprintf("send %d events of another cluster", s.ForeignEvents))
	add(s.Autoscaler != "", "have cluster-autoscaler remove "+s.Autoscaler)
	add(s.Karpenter != "", "have Karpenter remove "+s.Karpenter)
	add(s.Argo != "", "have Argo Rollouts roll out "+s.Argo)
	add(s.Handler != "", "have the termination handler drain "+s.Handler)
	add(s.Kured != "", "have kured reboot "+s.Kured)
	add(len(s.Upgrade) > 0, "have EKS replace "+s.Upgrade.String())
	add(s.Managed != "", "have EKS scale in "+s.Managed)
	add(s.ReplaceCordoned != 0, "start an autoscaler that replaces cordoned nodes")
	add(s.Wait != 0, "wait "+s.Wait.String())
	add(s.Stall != "", "stall "+s.Stall)
	add(s.Resume != "", "resume "+s.Resume)
	add(s.Crash != "", "crash the "+s.Crash)
	add(s.Restart != "", "restart the "+s.Restart)
	add(s.AWS != "", "AWS: "+string(s.AWS))
	add(s.Outage != 0, "kill the API server for "+s.Outage.String())
	add(s.Unready != "", fmt.Sprintf("have the pods of %s fail their probes for %s", s.Unready, s.For))
	add(s.Depose, "give the lease to a leader that does not exist")
	add(s.Chaos != 0, fmt.Sprintf("chaos for %s, with the seed %d", s.Chaos, s.Seed))
	if s.SlowAPI != nil {
		add(true, "have offramp's API calls take "+s.SlowAPI.String())
	}
	add(s.StopTraffic, "stop the traffic")
	add(s.Expect != nil, fmt.Sprintf("expect the state on line %d", s.Line))
	return set
}

func (s *Step) String() string { return strings.Join(s.actions(), " and ") }
