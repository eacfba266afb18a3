package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/offramp-dev/offramp/internal/status/metrics"
	"github.com/offramp-dev/offramp/internal/status/view"
)

const (
	// forecastKept lets the requests of one dry run get the same warnings, which kubectl then prints once.
	forecastKept = 5 * time.Second
	mostReasons  = 3
)

// forecasts has the latest one. They are made one at a time, so that dry runs cannot take the holds' CPU.
type forecasts struct {
	mu       sync.Mutex
	node     string
	at       time.Time
	warnings []string
}

// forecast returns the warnings for a request of kubectl drain --dry-run=server, and none for any other.
func (h *Holds) forecast(ctx context.Context, kind metrics.Request, req admission.Request) []string {
	node, f := h.dryRunOf(ctx, kind, req), &h.forecasts
	if node == "" || h.Preview == nil || !f.mu.TryLock() {
		return nil
	}
	defer f.mu.Unlock()
	if f.node != node || time.Since(f.at) > forecastKept {
		forecast, err := h.Preview(ctx, node)
		f.node, f.at, f.warnings = node, time.Now(), warningsOf(forecast)
		if err != nil {
			f.warnings = []string{"offramp has no forecast in time. See: offramp preview " + node}
		}
	}
	return f.warnings
}

func warningsOf(f view.Forecast) []string {
	warnings := []string{fmt.Sprintf("offramp: %s: %s. See: offramp preview %[1]s", f.Name, f.Headline())}
	for _, reason := range f.Reasons[:min(len(f.Reasons), mostReasons)] {
		warnings = append(warnings, fmt.Sprintf("offramp: %s: %.200s", f.Name, view.Plain(reason)))
	}
	return warnings
}

// dryRunOf names the node whose drain a request is a dry run of. A node that is cordoned already gets no cordon.
func (h *Holds) dryRunOf(ctx context.Context, kind metrics.Request, req admission.Request) string {
	if kind == metrics.Cordon && dryRun(req) {
		return req.Name
	}
	var eviction policyv1.Eviction
	if kind != metrics.Eviction || json.Unmarshal(req.Object.Raw, &eviction) != nil ||
		!dryRun(req) && (eviction.DeleteOptions == nil || len(eviction.DeleteOptions.DryRun) == 0) {
		return ""
	}
	key := client.ObjectKey{Namespace: req.Namespace, Name: req.Name}
	if pod := h.Pods.Get(key); pod != nil && h.cachedNode(ctx, pod.Spec.NodeName).Spec.Unschedulable {
		return pod.Spec.NodeName
	}
	if instanceID := h.Placeholders.InstanceOf(key); instanceID != "" {
		if node, _ := h.NodeOfInstance(ctx, instanceID); node != nil {
			return node.Name
		}
	}
	return ""
}
