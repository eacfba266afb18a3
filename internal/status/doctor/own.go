package doctor

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/offramp-dev/offramp/internal/kube/stophook"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/internal/status/view"
)

// Self is the object of the findings on offramp's own set-up.
const Self = "offramp"

func (e *exam) ownCeilings() {
	holds, wait := e.settings.Holds, e.longest(e.nodeWait)
	if shortest := min(holds.Eviction, holds.LifecycleHook); e.protectsNodes() &&
		e.settings.ReleaseAt.Node == settings.Drained && shortest <= wait {
		enough := wait + 2*ceilingMargin
		e.report("remover-ceiling-too-short", view.Warning, Self,
			fmt.Sprintf("offramp holds a node for %d s at most, and a node takes %d s to leave its balancers, "+
				"so every such hold ends at its deadline.", seconds(shortest), seconds(wait)),
			e.setOwn(fmt.Sprint("settings.holds.eviction=", max(enough, holds.Eviction)),
				fmt.Sprint("settings.holds.lifecycleHook=", max(enough, holds.LifecycleHook))))
	}
}

// dispensable has the IAM actions without which every hold still works, and what is lost with each.
var dispensable = map[string]string{
	"autoscaling:PutLifecycleHook":  "a group gets no lifecycle hook from offramp, and its scale-ins are not held",
	"ec2:DescribeInstances":         "a security group's last node gets the exclusion label, which cuts its connections",
	"ec2:DescribeNetworkInterfaces": "the traffic of ip targets and host ports is not watched, and timers apply",
	"elasticloadbalancing:ModifyTargetGroupAttributes": "an NLB under Local goes on resetting the connections of " +
		"a pod that is deleted",
}

func (e *exam) denied() {
	denied := slices.Sorted(slices.Values(e.Faults.Denied))
	if len(denied) == 0 {
		return
	}
	severity, message := view.Warning, fmt.Sprintf("AWS denies offramp %s.", strings.Join(denied, ", "))
	if slices.ContainsFunc(denied, func(action string) bool { return dispensable[action] == "" }) {
		severity = view.Error
		message += fmt.Sprintf(" A hold that needs it ends unprotected, after up to %d s.",
			seconds(e.settings.Holds.Eviction))
	}
	for _, action := range denied {
		if loss := dispensable[action]; loss != "" {
			message += fmt.Sprintf(" Without %s, %s.", action, loss)
		}
	}
	// The cleanup would be denied the other half.
	if slices.Contains(denied, "autoscaling:PutLifecycleHook") {
		denied, message = append(denied, "autoscaling:DeleteLifecycleHook"),
			message+" To remove a hook again, it needs autoscaling:DeleteLifecycleHook."
	}
	policy := fmt.Sprintf(`{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":%s,"Resource":"*"}]}`,
		jsonOf(denied))
	e.report("iam-permission-missing", severity, Self, message,
		remark(command("aws", "iam", "put-role-policy", "--role-name=ROLE", "--policy-name=offramp-denied",
			"--policy-document="+policy), "offramp iam-policy prints a narrower one, which needs the cluster's tags"))
}

func (e *exam) ownFaults() {
	e.denied()
	if e.Faults.WebhooksNotCalled {
		e.report("webhooks-not-called", view.Error, Self,
			"The API server does not reach offramp's webhooks, so no drain or rollout is held, and new pods get no stop hook.",
			remark(command("aws", "ec2", "authorize-security-group-ingress", "--group-id=NODES_GROUP",
				"--source-group=CONTROL_PLANE_GROUP", "--protocol=tcp", "--port="+e.webhookPort()),
				"or offramp's hostNetwork=true, if the control plane cannot reach pods"))
	}
	if refusal := e.Faults.PlaceholderRefusal; refusal != "" {
		fix := remark(e.setOwn("settings.placeholder.image=IMAGE", "settings.placeholder.labels.NAME=VALUE"),
			"whichever the policy asks for; placeholder.cpu and placeholder.memory can be set too")
		e.report("placeholder-refused", view.Error, Self,
			fmt.Sprintf("A policy refuses the placeholder, so a drain with no other pod to hold can return up to %d s before "+
				"its node has left the balancers: %.400s", seconds(e.longest(e.nodeWait)), refusal), fix)
	}
}

func (e *exam) webhookPort() string {
	_, port, _ := settings.SplitAddress(e.settings.Webhooks.Listen)
	return strconv.Itoa(port)
}

func (e *exam) sharedQueue(w *Workload) {
	c, own := w.queueReader(), e.settings.Queue.URL
	if c == nil || own == "" || w.Replicas != nil && *w.Replicas == 0 {
		return
	}
	url, _ := stophook.Flag(c, "--queue-url")
	name, _ := stophook.Flag(c, "--queue-name")
	if strings.TrimSuffix(cmp.Or(url, variable(c, "QUEUE_URL")), "/") == own || name == path.Base(own) {
		e.report("queue-shared", view.Error, w.ref().String(),
			"It reads offramp's queue. Each message goes to one of the two, so offramp misses about half of the spot notices.",
			remark(e.setOwn("settings.queue.url=URL"), "of a queue of offramp's own, as deploy/cloudformation.yaml makes; "+
				"or remove the other handler"))
	}
}
