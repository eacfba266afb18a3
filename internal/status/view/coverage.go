package view

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// Gap says why a workload is not protected against every way of stopping its pods.
type Gap string

// The gaps. One that comes earlier has to be closed first.
const (
	GapNotWatched       Gap = "NotWatched"
	GapOptedOut         Gap = "OptedOut"
	GapNotEnabled       Gap = "NotEnabled"
	GapObserved         Gap = "Observed"
	GapWebhooksOff      Gap = "WebhooksOff"
	GapReleased         Gap = "Released"
	GapBalancerNotFound Gap = "BalancerNotFound"
	GapRecreate         Gap = "Recreate"
	GapDeletesNotHeld   Gap = "DeletesNotHeld"
	GapSinglePod        Gap = "SinglePod"
	GapTerminationCuts  Gap = "TerminationCuts"
	GapOwnPreStop       Gap = "OwnPreStop"
	GapNeedsShellHook   Gap = "NeedsShellHook"
	GapHookTurnedOff    Gap = "HookTurnedOff"
	GapNoStopHook       Gap = "NoStopHook"
)

// explanation has placeholders for the NAMESPACE and the WORKLOAD.
type explanation struct {
	gap         Gap
	reason, fix string
}

const (
	upgrade = "helm -n OFFRAMP upgrade offramp charts/offramp --reuse-values --set "
	patch   = "kubectl -n NAMESPACE patch WORKLOAD --type=merge -p "
)

func patchPods(field, key, value string) string {
	return fmt.Sprintf(`%s'{"spec":{"template":{"metadata":{%q:{%q:%s}}}}}'`, patch, field, key, value)
}

var explanations = []explanation{
	{GapNotWatched, "Its namespace is not among ingressNamespaces, so offramp cannot see its pods.",
		upgrade + "ingressNamespaces=null"},
	{GapOptedOut, "Its pods have the label " + v1alpha1.ProtectLabel + "=false.",
		patchPods("labels", v1alpha1.ProtectLabel, `"true"`)},
	{GapNotEnabled, "Neither its pods nor its namespace have the label " + v1alpha1.ProtectLabel + "=true.",
		"kubectl label namespace NAMESPACE " + v1alpha1.ProtectLabel + "=true --overwrite"},
	{GapObserved, "offramp only observes it.", upgrade + "mode=enforce"},
	{GapWebhooksOff, "offramp's webhooks are off.", upgrade + "settings.webhooks.enabled=true"},
	{GapReleased, "Its pods have the annotation " + v1alpha1.ReleaseAnnotation + ", which ends every hold.",
		patchPods("annotations", v1alpha1.ReleaseAnnotation, "null")},
	{GapBalancerNotFound, "The load balancer of its Service has not been found.",
		"kubectl -n NAMESPACE get events --field-selector reason=" + string(v1alpha1.ReasonBalancerNotFound)},
	{GapRecreate, "Its strategy Recreate stops every pod before a new one starts.",
		patch + `'{"spec":{"strategy":{"type":"RollingUpdate"}}}'`},
	{GapDeletesNotHeld, "webhooks.holdDeletes is off, and its pods do not wait by themselves.",
		upgrade + "settings.webhooks.holdDeletes=true"},
	{GapSinglePod, "It has only one pod, so nothing serves while that is replaced.",
		"kubectl -n NAMESPACE scale WORKLOAD --replicas=2"},
	{GapTerminationCuts, "Under externalTrafficPolicy Local, a pod of it loses requests as soon as it terminates.",
		"offramp doctor"},
	{GapOwnPreStop, "Its own preStop leaves no room for a stop hook, so a deleted pod waits only for that.", ""},
	{GapNeedsShellHook, "Only the shell stop hook would make a deleted pod wait. " +
		"That needs sh, date, sleep, timeout and wget in the image.",
		patchPods("annotations", v1alpha1.StopHookAnnotation, `"shell"`)},
	{GapHookTurnedOff, "Its pods have the annotation " + v1alpha1.StopHookAnnotation + ": none.",
		patchPods("annotations", v1alpha1.StopHookAnnotation, "null")},
	{GapNoStopHook, "Its pods started without a stop hook that waits long enough. Its next pods get one.",
		"kubectl -n NAMESPACE rollout restart WORKLOAD"},
}

func (g Gap) rank() int {
	if g == "" {
		return len(explanations)
	}
	return slices.IndexFunc(explanations, func(e explanation) bool { return e.gap == g })
}

// Protection is against the ways in which a pod is stopped.
type Protection struct {
	Rollout  bool `json:"rollout" doc:"Protected in a rollout or a scale-down."`
	Eviction bool `json:"eviction" doc:"Protected in a drain, or any other eviction."`
	Delete   bool `json:"delete" doc:"Protected against kubectl delete pod, and preemption."`
	Gap      Gap  `json:"gap,omitempty" doc:"One word for the reason."`
}

// And is the protection of two pods together.
func (p Protection) And(other Protection) Protection {
	if other.Gap.rank() < p.Gap.rank() {
		p.Gap = other.Gap
	}
	return Protection{p.Rollout && other.Rollout, p.Eviction && other.Eviction, p.Delete && other.Delete, p.Gap}
}

// Covered is a workload behind a balancer, as the leader stores it.
type Covered struct {
	Namespace string   `json:"namespace"`
	Workload  string   `json:"workload" doc:"KIND/NAME. It is the Service where offramp cannot see the pods."`
	Balancers []string `json:"balancers" nullable:"false"`
	Protection
}

// Compare puts the least protected first.
func (c Covered) Compare(other Covered) int {
	return cmp.Or(cmp.Compare(c.Gap.rank(), other.Gap.rank()),
		cmp.Compare(c.Namespace, other.Namespace), cmp.Compare(c.Workload, other.Workload))
}

// Workload is one that is behind a balancer.
type Workload struct {
	Covered
	Protected bool   `json:"protected" doc:"Protected in both a rollout and an eviction."`
	Reason    string `json:"reason" doc:"Why a protection is missing. Empty if none is."`
	Fix       string `json:"fix,omitempty" doc:"A command that adds it, if there is one."`
}

// Coverage lists the workloads behind the balancers.
type Coverage struct {
	Items   []Workload `json:"items" nullable:"false" doc:"The least protected first."`
	Omitted int        `json:"omitted,omitempty" doc:"How many of the best protected there was no room for."`
	Warning string     `json:"warning,omitempty" doc:"Why nothing is being held, if that is so."`
}

// Coverage calls nothing protected while nothing is held.
func (s Snapshot) Coverage() Coverage {
	coverage := Coverage{Items: []Workload{}, Omitted: s.Report.OmittedWorkloads, Warning: s.warning()}
	for _, covered := range s.Report.Workloads {
		w := Workload{Covered: covered}
		if i := w.Gap.rank(); i >= 0 && w.Gap != "" {
			w.Reason, w.Fix = explanations[i].reason, s.fix(covered, explanations[i].fix)
		}
		if coverage.Warning != "" && (w.Rollout || w.Eviction) {
			w.Protection, w.Reason, w.Fix = Protection{}, coverage.Warning, ""
		}
		w.Protected = w.Rollout && w.Eviction
		coverage.Items = append(coverage.Items, w)
	}
	return coverage
}

// changeable has the workloads that kubectl can patch, with names that a shell leaves alone.
var changeable = regexp.MustCompile(`^(deployment|statefulset|daemonset|replicaset|rollout)/[a-z0-9][a-z0-9.-]*$`)

func (s Snapshot) fix(c Covered, command string) string {
	kind, _, _ := strings.Cut(c.Workload, "/")
	switch {
	case strings.Contains(command, "WORKLOAD") && !changeable.MatchString(c.Workload),
		c.Gap == GapSinglePod && kind == "daemonset", c.Gap == GapNoStopHook && kind == "replicaset":
		return ""
	case c.Gap == GapNoStopHook && kind == "rollout":
		return "kubectl argo rollouts -n " + c.Namespace + " restart " + strings.TrimPrefix(c.Workload, "rollout/")
	}
	return strings.NewReplacer("NAMESPACE", c.Namespace, "WORKLOAD", c.Workload, "OFFRAMP", s.Namespace).Replace(command)
}

func yesOrNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "NO"
}

// String gives each reason once, with the commands for its workloads.
func (c Coverage) String() string {
	var parts, advice []string
	if c.Warning != "" {
		parts = append(parts, Plain(c.Warning)+"\n")
	}
	if len(c.Items) == 0 {
		return strings.Join(append(parts, "No workload is behind a balancer that offramp has found.\n"), "\n")
	}
	var rows [][]string
	protected, told := c.Omitted, map[string]bool{"": true}
	for _, w := range c.Items {
		rows = append(rows, []string{w.Namespace, w.Workload, strings.Join(w.Balancers, ", "),
			yesOrNo(w.Rollout), yesOrNo(w.Eviction), yesOrNo(w.Delete), string(w.Gap)})
		if w.Protected {
			protected++
		}
		if w.Gap != "" && !told[w.Reason] {
			advice = append(advice, "\n"+string(w.Gap)+": "+w.Reason+"\n")
		}
		if !told[w.Fix] {
			advice = append(advice, "  "+Plain(w.Fix)+"\n")
		}
		told[w.Reason], told[w.Fix] = true, true
	}
	table := Table([]string{"NAMESPACE", "WORKLOAD", "BALANCERS", "ROLLOUT", "EVICTION", "DELETE", "GAP"}, rows)
	total := fmt.Sprintf("Protected in a rollout and an eviction: %d of %d.\n", protected, len(c.Items)+c.Omitted)
	return strings.Join(append(parts, table+strings.Join(advice, ""), total), "\n")
}
