package forecast

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/route"
	"github.com/offramp-dev/offramp/internal/core/words"
	"github.com/offramp-dev/offramp/internal/status/view"
)

const (
	// worthTelling is the shortest wait that gets a line.
	worthTelling = 2 * time.Second
	mostOfAKind  = 5
)

// log follows one drain or rollout, and tells what came of it.
type log struct {
	w           *world
	name        string
	standsAside string
	// follows reports whether a pod is one that the step moves.
	follows func(*Pod) bool

	began, outageAt               time.Time
	took                          time.Duration
	over, blocked                 bool
	outages, risks, blocks, notes []string
	moved                         map[types.UID]bool
	// left has the time that each balancer needed.
	left map[string]time.Duration
	// waiting has what is waited for in this round, and waited for how long each has been in all.
	waiting map[string]bool
	waited  map[string]time.Duration
	// wording has the first message for each reason. The later ones differ in little but their counts.
	wording map[v1alpha1.Reason]string
}

func newLog(w *world, name, standsAside string) *log {
	return &log{
		w: w, name: name, standsAside: standsAside, began: w.Now, moved: map[types.UID]bool{},
		left: map[string]time.Duration{}, waiting: map[string]bool{}, waited: map[string]time.Duration{},
		wording: map[v1alpha1.Reason]string{},
	}
}

func add(lines []string, line string) []string {
	if len(lines) >= mostOfAKind || slices.Contains(lines, line) {
		return lines
	}
	return append(lines, line)
}

func (l *log) risk(format string, args ...any) { l.risks = add(l.risks, fmt.Sprintf(format, args...)) }
func (l *log) block(format string, args ...any) {
	l.blocks = add(l.blocks, fmt.Sprintf(format, args...))
}
func (l *log) note(format string, args ...any) { l.notes = add(l.notes, fmt.Sprintf(format, args...)) }

// ended takes the factor by which the whole step is longer than what has been played.
func (l *log) ended(factor float64) {
	if !l.over {
		l.over, l.took = true, time.Duration(factor*float64(l.w.Now.Sub(l.began)))
	}
}

// stuck is for a step that has not moved since a time.
func (l *log) stuck(since time.Time) {
	if l.over {
		return
	}
	l.blocked, l.took = true, since.Sub(l.began)
	for _, pod := range l.w.podsWhere(l.follows) {
		for _, name := range l.exhausted(pod) {
			l.block("PodDisruptionBudget %s does not allow evicting %s/%s", name, pod.Namespace, pod.Name)
		}
	}
	for _, pod := range l.w.pods {
		if pod.unplaced {
			l.block("a new pod of %s cannot start: %s", pod.WorkloadName(), pod.why)
		} else if pod.Owner != nil && !pod.Ready && !pod.Terminating {
			l.block("pod %s/%s %s", pod.Namespace, pod.Name, cmp.Or(pod.Trouble, "is not Ready"))
		}
	}
}

// exhausted names the budgets that would refuse a pod's eviction. A rollout asks none.
func (l *log) exhausted(pod *Pod) (names []string) {
	for _, uid := range pod.Budgets {
		if budget := l.w.budgets[uid]; pod.refused && pod.counts() && budget.Spare <= 0 {
			names = append(names, budget.Name)
		}
	}
	return names
}

// stops is told of a pod before it terminates.
func (l *log) stops(pod *Pod) {
	w, v := l.w, l.w.View()
	routes := route.ToPod(v, &pod.Pod)
	protected := w.holding && pod.Seen && !pod.OptedOut
	if !l.follows(pod) || !pod.Ready || len(routes) == 0 || protected {
		return
	}
	// A stop hook that asks is told to go on.
	unaided := pod.Pod
	if unaided.Hooked = false; gate.SurvivesDelete(v, &unaided) {
		return
	}
	if l.risk("%s is an unprotected target of %s", pod.WorkloadName(), routes[0].Name()); !w.holding {
		l.risk("%s", fragment(cmp.Or(l.standsAside, "offramp's webhooks are off.")))
	} else {
		l.note("offramp coverage says how to protect it")
	}
}

// stopped is told of a pod that served, once it has gone.
func (l *log) stopped(pod *Pod) {
	for _, b := range l.w.View().BalancersOf(&pod.Pod) {
		others := l.w.podsWhere(func(other *Pod) bool { return other.IsBehind(b) })
		if !l.follows(pod) || slices.ContainsFunc(others, func(other *Pod) bool { return other.Ready }) {
			continue
		}
		why := "nothing serves until a new one is Ready"
		if i := slices.IndexFunc(others, func(other *Pod) bool { return other.unplaced }); i >= 0 {
			why = others[i].why
		}
		pods := 1
		if pod.Owner != nil {
			pods = max(pods, pod.Owner.wanted)
		}
		l.outageAt = cmp.Or(l.outageAt, pod.TerminatingSince)
		l.outages = add(l.outages, fmt.Sprintf("%s has %s, and %s", pod.WorkloadName(), words.Plural(pods, "pod"), why))
	}
}

// saw is told of each step of a departure.
func (l *log) saw(d *v1alpha1.Departure) {
	subject, status := d.Spec.Subject, &d.Status
	if pod := l.w.pod(subject.UID); pod != nil && l.follows(pod) || model.IsNode(d) && subject.Name == l.name {
		l.moved[subject.UID] = true
	}
	if !l.moved[subject.UID] {
		return
	}
	v := l.w.View()
	for _, t := range status.Targets {
		if t.DueAt != nil && !t.LeftAt().IsZero() {
			name := v.Balancer(t.Balancer).Name()
			l.left[name] = max(l.left[name], t.DueAt.Sub(t.LeftAt()))
		}
	}
	if risk := status.Risk; risk != nil && risk.Reason == v1alpha1.ReasonDeadlineReached {
		l.risk("a hold ends at its ceiling, after %s, so requests may be dropped",
			words.Span(risk.At.Sub(model.RemovalSince(d))))
	} else if risk != nil {
		l.risk("%s", fragment(risk.Message))
	}
	if blocked := model.ProgressOf(d).First(v1alpha1.ClaimBlocked); blocked != nil && status.Release == nil &&
		blocked.Reason != v1alpha1.ReasonDisruptionBudget {
		what, _, _ := strings.Cut(blocked.Message, ". ")
		l.wording[blocked.Reason] = cmp.Or(l.wording[blocked.Reason], fragment(what))
		l.waiting[l.wording[blocked.Reason]] = true
	}
}

// pass is told of the time that goes by after a round.
func (l *log) pass(d time.Duration) {
	for _, pod := range l.w.pods {
		for _, name := range l.exhausted(pod) {
			if !l.w.holds(pod) || slices.ContainsFunc(l.w.View().DeparturesOf(pod.UID), model.BlockedByBudget) {
				l.waiting["waiting for PodDisruptionBudget "+name] = true
			}
		}
	}
	for what := range l.waiting {
		l.waited[what] += d
	}
	clear(l.waiting)
}

// fragment makes a sentence into a part of a line.
func fragment(sentence string) string {
	sentence = strings.TrimSuffix(strings.TrimSpace(sentence), ".")
	if len(sentence) < 2 || strings.ToLower(sentence[1:2]) != sentence[1:2] {
		return sentence
	}
	return strings.ToLower(sentence[:1]) + sentence[1:]
}

func (l *log) forecast() view.Forecast {
	f := view.Forecast{Name: l.name, Verdict: view.Clean, Duration: words.Span(l.took)}
	if l.blocked {
		f.Verdict = view.Blocked
	}
	if len(l.risks)+len(l.outages) > 0 {
		f.Verdict = view.AtRisk
	}
	if len(l.outages) > 0 {
		f.OutageAfter = words.Span(l.outageAt.Sub(l.began).Truncate(time.Second))
	}
	f.Reasons = slices.Concat(l.outages, l.risks, l.blocks, l.balancers(), l.waits(), l.notes)
	if len(f.Reasons) == 0 {
		f.Reasons = []string{"no balancer has to be waited for"}
	}
	return f
}

func (l *log) balancers() []string {
	names := slices.Sorted(maps.Keys(l.left))
	if len(names) == 0 {
		return nil
	}
	slowest := slices.MaxFunc(names, func(a, b string) int { return cmp.Compare(l.left[a], l.left[b]) })
	return []string{fmt.Sprintf("leaves %s; waits for %s", words.Plural(len(names), "balancer"), slowest)}
}

// waits has the floors and the budgets, the longest wait first.
func (l *log) waits() (lines []string) {
	longestFirst := func(a, b string) int { return cmp.Or(cmp.Compare(l.waited[b], l.waited[a]), cmp.Compare(a, b)) }
	for _, what := range slices.SortedFunc(maps.Keys(l.waited), longestFirst) {
		if l.waited[what] >= worthTelling && !l.blocked {
			lines = add(lines, fmt.Sprintf("for %s, %s", words.Span(l.waited[what]), what))
		}
	}
	return lines
}
