package doctor

import (
	"fmt"
	"slices"

	"github.com/offramp-dev/offramp/internal/status/view"
)

// PodSecurityLabel is on a namespace whose pods must meet a Pod Security Standard.
const PodSecurityLabel = "pod-security.kubernetes.io/enforce"

func (e *exam) noAgent() {
	if !e.Faults.NoAgent || !e.protectsNodes() || e.settings.Queue.URL != "" || e.Nodes.All == 0 {
		return
	}
	severity := view.Info
	if e.Nodes.Spot > 0 {
		severity = view.Warning
	}
	message := "The agent reports from no node and there is no queue, so offramp hears no spot or maintenance notice."
	fix := remark(e.setOwn("agent.enabled=true"), "if it runs already, its log says what it cannot reach")
	if level := e.Faults.PodSecurity; level != "" && level != "privileged" {
		message += fmt.Sprintf(" Namespace %s enforces the Pod Security level %s, which refuses the agent's hostNetwork.",
			e.settings.Namespace, level)
		fix = remark(e.admitAgent(), "or agent.hostNetwork=false, with a metadata hop limit of 2")
	}
	e.report("agent-missing", severity, Self, message, fix)
}

func (e *exam) admitAgent() string {
	return command("kubectl", "label", "namespace", e.settings.Namespace, PodSecurityLabel+"=privileged", "--overwrite") +
		" && " + e.setOwn("agent.enabled=true")
}

func (e *exam) optionsUnread(w *Workload) {
	if named := w.nginxConfig(); slices.Contains(e.unread, named) {
		e.report("configmap-not-read", view.Info, w.ref().String(),
			fmt.Sprintf("offramp may not read %s, so nginx's keep-alives and proxy protocol were not checked.", named),
			remark("offramp doctor", "it reads with your rights; the controller reads only in ingressNamespaces"))
	}
}
