package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/words"
)

// Advice is one thing that can be done about a hold. The names in its command cannot hold a shell's syntax.
type Advice struct {
	Text    string `json:"text"`
	Command string `json:"command,omitempty"`
}

func (s Snapshot) addHold(v *Departure, d *v1alpha1.Departure) {
	if _, v.Held = HeldSince(d); !v.Held {
		return
	}
	if stuck := d.Status.Replacement; stuck != nil {
		v.Replacement = new(Replacement(*stuck))
	}
	if outage := d.Status.Outage; outage != nil {
		v.Outage = &Outage{At: outage.At.UTC(), Of: outage.Of, Message: words.OutageIn(d, s.Now)}
	}
	name := strings.TrimPrefix(d.Spec.Subject.Namespace+"/"+d.Spec.Subject.Name, "/")
	v.Advice = s.advise(name, d.Cause(v1alpha1.CauseCordon) != nil, d)
}

// advise is for the holds that one name stands for: a pod's, or a node's and those of its pods.
func (s Snapshot) advise(name string, cordoned bool, held ...*v1alpha1.Departure) (advice []Advice) {
	var runsOut bool
	var budgets int
	for _, d := range held {
		cure, ends := s.cure(d)
		if cure.Text != "" && !slices.Contains(advice, cure) {
			advice = append(advice, cure)
		}
		limit, _ := model.Limit(d)
		runsOut = runsOut || ends && (limit.IsZero() || limit.After(model.Deadline(d)))
		budgets += model.OneIf(d.Status.Reason == v1alpha1.ReasonDisruptionBudget)
	}
	troubled := len(advice) > 0 || budgets > 0
	if !troubled {
		advice = append(advice, Advice{Text: "Nothing needs doing. The hold ends by itself."})
	}
	if runsOut {
		advice = append(advice, Advice{"If that takes longer than the hold lasts:", "offramp extend " + name + " --for 30m"})
	}
	if troubled && cordoned {
		advice = append(advice, Advice{"To call it off, stop the drain, and then:", "kubectl uncordon " + name})
	}
	// The budget itself would refuse the eviction next.
	if budgets == 0 {
		advice = append(advice, Advice{"To end the hold now, which can drop requests:", "offramp release " + name})
	}
	return advice
}

// cure is for a hold that does not end in good order by itself. ends is set if its deadline is coming meanwhile.
func (s Snapshot) cure(d *v1alpha1.Departure) (cure Advice, ends bool) {
	namespace, status := d.Spec.Subject.Namespace, &d.Status
	byBudget := status.Reason == v1alpha1.ReasonDisruptionBudget
	switch stuck := status.Replacement; {
	case stuck != nil && stuck.Scheduler != "":
		return Advice{fmt.Sprintf("Make room for pod %s/%s: add a node, or free one. The hold then ends by itself.",
			namespace, stuck.Name), ""}, !byBudget
	case stuck != nil:
		return Advice{"Find out why the replacement does not start, and mend it or undo its rollout:",
			fmt.Sprintf("kubectl -n %s describe pod %s", namespace, stuck.Name)}, !byBudget
	case byBudget && namespace != "":
		return Advice{"Add a replica, or have the PodDisruptionBudget allow one disruption. It holds with no deadline:",
			fmt.Sprintf("kubectl -n %s get poddisruptionbudgets", namespace)}, false
	case status.Reason == v1alpha1.ReasonBalancerNotFound:
		return Advice{"See why the load balancer has not been found:",
			"kubectl get events -A --field-selector reason=" + string(v1alpha1.ReasonBalancerNotFound)}, true
	case status.Reason == v1alpha1.ReasonBalancerUnreadable, status.Reason == v1alpha1.ReasonWriteFailed,
		s.hasUnreadableTarget(d):
		return Advice{"Calls to AWS fail. Wait for AWS to recover or, if a call is denied, compare offramp's role with:",
			"offramp iam-policy"}, true
	}
	return Advice{}, false
}

func (s Snapshot) hasUnreadableTarget(d *v1alpha1.Departure) bool {
	for i := range s.Balancers {
		if b := &s.Balancers[i]; Unreadable(b) != "" && len(model.ProgressOf(d).In(b.Spec.BalancerRef)) > 0 {
			return true
		}
	}
	return false
}

func adviceText(advice []Advice) string {
	var text strings.Builder
	text.WriteString("What to do:\n")
	for _, a := range advice {
		text.WriteString("  " + Plain(a.Text) + "\n")
		if a.Command != "" {
			text.WriteString("    " + Plain(a.Command) + "\n")
		}
	}
	return text.String()
}
