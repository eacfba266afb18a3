package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
)

const maxNodes = 50

var (
	actionName = regexp.MustCompile(`^[A-Z][A-Za-z]+$`)
	linePrefix = regexp.MustCompile(`^line \d+: `)
)

func (s *Scenario) validate() error {
	errs := []error{
		between("nodes", s.Nodes, 1, maxNodes),
		optional("offramp.mode", s.Offramp.Mode, "enforce", "observe"), between("offramp.replicas", s.Offramp.Replicas, 0, 3),
		between("offramp.watchLag", s.Offramp.WatchLag, 0, time.Minute),
		between("zones", s.Zones, 1, cloud.MaxZones), between("traffic.rate", s.Traffic.Rate, 1, 1000), between("traffic.slow", s.Traffic.Slow, time.Millisecond, 2*time.Second),
		oneOf("dataPlane", s.DataPlane, KubeProxy, OtherDataPlane), optional("bindings", s.Bindings, Early, Late),
		optional("always.inServiceOnlyIfServing", s.Always.InServiceOnlyIfServing, s.ec2Nodes()...),
		s.Cloud.validate(), s.validateIngress(), s.validateSettings(),
	}
	for _, tag := range s.Tags {
		errs = append(errs, oneOf("a tag", tag, TagCI, TagGuard, TagDrops, TagReal, TagE2E, TagPreview))
	}
	if s.Ingress != nil && s.Ingress.Proxy == HAProxy && !s.Has(TagReal) {
		errs = append(errs, errors.New("simulated nodes have no haproxy; give the scenario the tag real"))
	}
	if from := s.Offramp.From; from != "" && (!commit.MatchString(from) || !s.Has(TagReal)) {
		errs = append(errs, fmt.Errorf("offramp.from cannot be %.50q; write a commit's hash, and give the scenario the tag real", from))
	}
	names := s.ec2Nodes()
	for node := range s.Cloud.SecurityGroups {
		errs = append(errs, oneOf("a node of cloud.securityGroups", node, names...))
	}
	for _, node := range s.ForeignNodes {
		if len(validation.IsDNS1123Label(node.Name)) > 0 || slices.Contains(names, node.Name) {
			errs = append(errs, fmt.Errorf("a foreign node cannot be called %q; give it a lower-case name of its own", node.Name))
		}
		names = append(names, node.Name)
	}
	return cmp.Or(append(errs, s.validateSteps(s.Steps, names))...)
}

var commit = regexp.MustCompile(`^[0-9a-f]{7,40}$`)

func (s *Scenario) validateSteps(steps []Step, allNodes []string) error {
	for _, step := range steps {
		if err := s.validateStep(&step, allNodes); err != nil {
			return fmt.Errorf("line %d: %w", step.Line, err)
		}
		if err := s.validateSteps(step.Meanwhile, allNodes); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scenario) ec2Nodes() []string {
	var names []string
	for i := range min(s.Nodes, maxNodes) {
		names = append(names, NodeName(i+1))
	}
	AnyStep(s.Steps, func(step Step) bool {
		names = append(names, slices.DeleteFunc(slices.Clone(step.Launch), func(name string) bool { return slices.Contains(names, name) })...)
		return false
	})
	return names
}

func (s *Scenario) shiftableZones() []string {
	names := []string{NoZone}
	for n := 0; s.Zones > 1 && n < min(s.Zones, cloud.MaxZones); n++ {
		names = append(names, cloud.ZoneName(n))
	}
	return names
}

func (s *Scenario) validateIngress() error {
	if s.Ingress == nil {
		return between("always.serving", s.Always.Serving, 0, 0)
	}
	return cmp.Or(s.Ingress.validate(s.Nodes), between("always.serving", s.Always.Serving, 0, s.Ingress.Replicas))
}

func (c *Cloud) validate() error {
	lag := func(name string, value *time.Duration) error {
		return between("cloud."+name, *cmp.Or(value, new(time.Duration)), 0, time.Hour)
	}
	return cmp.Or(
		wholeSeconds("cloud.deregistrationDelay", c.DeregistrationDelay),
		between("cloud.foreign", c.Foreign, 0, 1000), lag("classicLag", c.ClassicLag), lag("networkLag", c.NetworkLag), lag("applicationLag", c.ApplicationLag),
		lag("registrationLag", c.RegistrationLag), lag("dnsTTL", c.DNSTTL),
		lag("tail.lag", &c.Tail.Lag), between("cloud.tail.share", c.Tail.Share, 0, 1), c.Tail.validate(),
	)
}

func (t Tail) validate() error {
	if (t.Lag > 0) != (t.Share > 0) {
		return errors.New("cloud.tail needs a lag and a share, such as {lag: 6s, share: 0.02}")
	}
	return nil
}

// ingressName checks a field that names one of the scenario's ingresses, if it is set.
func (s *Scenario) ingressName(field, value string, others ...string) error {
	if value == "" {
		return nil
	}
	if s.Ingress == nil {
		return fmt.Errorf("%s names an ingress, and the scenario has none; add one", field)
	}
	return oneOf(field, value, append(s.Ingress.Names(), others...)...)
}

// validateSettings checks names and forms. offramp itself judges the values when it starts.
func (s *Scenario) validateSettings() error {
	overlay := &s.Offramp.Settings
	if overlay.IsZero() {
		return nil
	}
	text, err := yaml.Marshal(overlay)
	if err == nil {
		_, err = settings.Parse(text)
	}
	if err != nil {
		return fmt.Errorf("offramp.settings, from line %d: %s", overlay.Line, linePrefix.ReplaceAllString(err.Error(), ""))
	}
	return nil
}

func (s *Scenario) validateStep(step *Step, allNodes []string) error {
	switch actions := step.actions(); {
	case len(actions) == 0:
		return errors.New("the step does nothing; give it one of kubectl, helm, apply, rollout, drain, evict, terminate, scaleIn, expect, or another step of docs/development.md")
	case len(actions) > 1:
		return fmt.Errorf(`the step would %s; begin each action with a "-" of its own`, step)
	case step.For != 0 && step.Expect == nil && step.Unready == "":
		return errors.New("for goes only with expect and unready; remove it")
	case step.For == 0 && step.Unready != "":
		return errors.New("unready has no end; give it one, such as for: 10s")
	case step.Prints+step.NeverPrints != "" && step.Drain == "" && len(step.Kubectl)+len(step.Helm)+len(step.Offramp) == 0:
		return errors.New("prints and neverPrints go only with kubectl, helm, offramp and drain; remove them")
	case len(step.Meanwhile) > 0 && step.Drain+step.Rollout+step.Argo+step.Evict+step.Crash+step.remover() == "" && !step.Depose && len(step.Kubectl)+len(step.Upgrade) == 0:
		return errors.New("meanwhile goes only with kubectl, rollout, drain, evict, crash, depose and the removers; make its steps ordinary ones")
	case step.Every != 0 && step.Evict == "":
		return errors.New("every goes only with evict; remove it")
	case step.InterruptAfter != 0 && step.Drain+step.Rollout == "":
		return errors.New("interruptAfter goes only with drain and rollout; remove it")
	case !s.Has(TagReal) && (len(step.Helm) > 0 || cmp.Or(step.Drain, step.Terminate) == Leader || slices.Contains(step.ScaleIn, Leader)):
		return errors.New("the step needs offramp's pods; add the tag real")
	}
	instances := append(s.ec2Nodes(), Leader)
	return cmp.Or(
		between("wait", step.Wait, 0, time.Hour), between("within", step.Within, 0, time.Hour), between("for", step.For, 0, time.Hour),
		between("every", step.Every, 0, time.Hour), between("interruptAfter", step.InterruptAfter, 0, time.Hour), between("churn", cmp.Or(step.Churn, time.Second), time.Second, time.Hour),
		s.ingressName("rollout", step.Rollout, Every), optional("evict", step.Evict, allNodes...), optional("unready", step.Unready, allNodes...),
		optional("drain", step.Drain, append(allNodes, Leader)...),
		optional("terminate", step.Terminate, instances...),
		s.validateFleetStep(step),
		optional("restart", step.Restart, CloudController), optional("zonalShift", step.ZonalShift, s.shiftableZones()...),
		optional("crash", step.Crash, Leader, Witnesses), optional("aws", step.AWS, cloud.Outages...),
		between("outage", step.Outage, 0, time.Minute), between("chaos", step.Chaos, 0, time.Hour),
		between("slowAPI", *cmp.Or(step.SlowAPI, new(time.Duration)), 0, time.Minute), optional("only", step.Only, OnlyOfframp),
		action("stall", step.Stall), action("resume", step.Resume),
		s.validateExpectation(step.Expect, allNodes),
	)
}

// remover names the node of a step that takes a while to remove one.
func (s *Step) remover() string {
	return cmp.Or(s.Maintenance, s.ReplaceRootVolume, s.Autoscaler, s.Karpenter, s.Handler, s.Kured, s.Managed)
}

func (s *Scenario) validateFleetStep(step *Step) error {
	switch {
	case step.NeverJoins && len(step.Launch) == 0, step.Because != "" && len(step.ScaleIn) == 0, step.Late != 0 && len(step.Spot) == 0:
		return errors.New("neverJoins goes only with launch, because with scaleIn, and late with spot; remove it")
	case step.After != 0 && step.Maintenance+step.Autoscaler+step.Karpenter == "":
		return errors.New("after goes only with maintenance, autoscaler and karpenter; remove it")
	case step.Limit != 0 && step.Autoscaler+step.Karpenter+step.Managed == "", step.GivesUp && step.Autoscaler == "":
		return errors.New("limit goes only with autoscaler, karpenter and managed, and givesUp with autoscaler; remove it")
	case step.Forced && (step.Karpenter == "" || step.After != 0):
		return errors.New("forced goes only with karpenter, and without after; remove it")
	case (step.Managed != "" || len(step.Upgrade) > 0) && !s.Group.Managed:
		return errors.New("the step needs a managed node group; set group.managed")
	case (step.Send != "" || step.ForeignEvents != 0) && !s.Offramp.Queue:
		return errors.New("the step needs a queue; set offramp.queue")
	}
	nodes := s.ec2Nodes()
	errs := []error{
		between("late", step.Late, 0, cloud.SpotWarning), between("after", step.After, 0, time.Hour), between("limit", step.Limit, 0, time.Hour),
		between("foreignEvents", step.ForeignEvents, 0, 1000), between("replaceCordoned", step.ReplaceCordoned, 0, maxNodes),
		optional("the node", cmp.Or(step.remover(), step.ToWarmPool), nodes...),
		each("scaleIn", step.ScaleIn, append(nodes, Leader, Oldest)), each("a node", slices.Concat(step.Spot, step.Rebalance, step.Upgrade), nodes),
	}
	for _, name := range step.Launch {
		if len(validation.IsDNS1123Label(name)) > 0 || name == Leader || name == Oldest {
			errs = append(errs, fmt.Errorf("a node cannot be called %q; give it a lower-case name of its own", name))
		}
	}
	return cmp.Or(errs...)
}

func each(name string, values, choices []string) error {
	for _, value := range values {
		if err := oneOf(name, value, choices...); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scenario) validateExpectation(e *Expectation, allNodes []string) error {
	if e == nil {
		return nil
	}
	others := *e
	others.Departures, others.Targets = nil, nil
	if len(e.Departures)+len(e.Targets) == 0 && reflect.ValueOf(others).IsZero() {
		return errors.New("the step expects nothing; say what must hold")
	}
	errs := []error{optional("returned", e.Returned, s.ec2Nodes()...), each("terminated", e.Terminated, s.ec2Nodes()), action("stalled", e.Stalled)}
	errs = append(errs, each("running", e.Running, s.ec2Nodes()), each("inService", e.InService, s.ec2Nodes()))
	if i := s.Ingress; i != nil && i.Targets != Instances && i.Internal == "" && len(e.Targets) > 0 {
		return errors.New("targets names nodes, and the balancer has ip targets; use registered and healthy")
	}
	errs = append(errs, s.ingressName("writesOnlyTo", e.WritesOnlyTo))
	for node, state := range e.Targets {
		errs = append(errs, oneOf("a target", node, s.ec2Nodes()...), oneOf("a target's state", state, Registered, Healthy, Deregistered, Gone))
	}
	if e.Event != nil {
		if e.Event.Reason == "" {
			return errors.New("the event has no reason; give it one")
		}
		errs = append(errs, optional("the event's node", e.Event.Node, allNodes...))
	}
	for _, d := range e.Departures {
		errs = append(errs, optional("kind", d.Kind, v1alpha1.SubjectNode, v1alpha1.SubjectPod), optional("phase", d.Phase,
			v1alpha1.PhaseWaiting, v1alpha1.PhaseDeregistering, v1alpha1.PhaseDraining, v1alpha1.PhaseEvicting,
			v1alpha1.PhaseReleased, v1alpha1.PhaseDone, v1alpha1.PhaseCancelled),
			optional("verdict", d.Verdict, v1alpha1.VerdictClean, v1alpha1.VerdictAtRisk, v1alpha1.VerdictCancelled))
	}
	return cmp.Or(errs...)
}

func action(name, value string) error {
	if value != "" && !actionName.MatchString(value) {
		return fmt.Errorf("%s cannot be %q; write an AWS action, such as DescribeTargetHealth. A stall can also name %s or %s", name, value, CloudController, ProxyRules)
	}
	return nil
}

func optional[T ~string](name string, value T, choices ...T) error {
	if value == "" {
		return nil
	}
	return oneOf(name, value, choices...)
}

func oneOf[T ~string](name string, value T, choices ...T) error {
	if slices.Contains(choices, value) {
		return nil
	}
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	return fmt.Errorf("%s cannot be %q; write one of %s", name, value, strings.Join(words, ", "))
}

func between[T int | float64 | time.Duration](name string, value, least, most T) error {
	if value < least || value > most {
		return fmt.Errorf("%s cannot be %v; write a value from %v to %v", name, value, least, most)
	}
	return nil
}

// wholeSeconds keeps a draining time to what AWS accepts.
func wholeSeconds(name string, value time.Duration) error {
	if value%time.Second != 0 {
		return fmt.Errorf("%s cannot be %s; write whole seconds", name, value)
	}
	return between(name, value, 0, time.Hour)
}
