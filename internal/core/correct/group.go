package correct

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
)

// IntervalSeconds covers the stop hook's cap and the proxy's exit. Any longer would only keep the clients of a node
// that has died waiting.
const IntervalSeconds = 300

// groupNeed goes to AWS itself. With these keys in the Service's annotation, the cloud controller stops syncing nodes.
func groupNeed(b Balancer) need {
	now := b.Group.Unhealthy
	n := need{
		safe: !now.Resets(),
		made: fmt.Sprintf("offramp has the NLB keep a failing target's connections for %d s, in place of a reset.",
			now.IntervalSeconds),
	}
	for _, key := range []string{v1alpha1.IntervalAttribute, v1alpha1.TerminationAttribute} {
		if Declares(b.Annotations, key) {
			n.obstacle = obstacle(v1alpha1.CorrectionDeclared, "offramp leaves this alone, because the Service names %s.", key)
		}
	}
	if now.Terminates {
		n.changes = []v1alpha1.Change{{Key: v1alpha1.TerminationAttribute, From: "true", To: "false"}}
	}
	if now.IntervalSeconds == 0 {
		n.changes = append(n.changes,
			v1alpha1.Change{Key: v1alpha1.IntervalAttribute, From: "0", To: strconv.Itoa(IntervalSeconds)})
	}
	return n
}

// Declares reports whether a Service's annotations name an attribute of its target groups.
func Declares(annotations map[string]string, key string) bool {
	for pair := range strings.SplitSeq(annotations[annotationPrefix+"target-group-attributes"], ",") {
		if name, _, _ := strings.Cut(pair, "="); strings.TrimSpace(name) == key {
			return true
		}
	}
	return false
}

// UndoGroup returns the writes that take a record back, each for a call of its own: AWS refuses to terminate
// connections while there is an interval. It leaves what someone has since changed, or has declared on the Service.
func UndoGroup(r Record, now model.Unhealthy, annotations map[string]string) (writes []v1alpha1.Change) {
	undo := func(key, value string) bool {
		change, ours := r.change(key)
		if ours = ours && change.To == value && !Declares(annotations, key); ours {
			writes = append(writes, v1alpha1.Change{Key: key, From: change.To, To: change.From})
		}
		return ours
	}
	if undo(v1alpha1.IntervalAttribute, strconv.Itoa(int(now.IntervalSeconds))) || now.IntervalSeconds == 0 {
		undo(v1alpha1.TerminationAttribute, strconv.FormatBool(now.Terminates))
	}
	return writes
}
