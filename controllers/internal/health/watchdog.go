package health

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/offramp-dev/offramp/controllers/internal/notify"
	"github.com/offramp-dev/offramp/internal/kube/selfcheck"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/internal/status/metrics"
)

const (
	// firstCheck leaves a new install time to become Ready.
	firstCheck   = 30 * time.Second
	checkTimeout = 15 * time.Second
)

// Watchdog runs the self-check on the leader.
type Watchdog struct {
	Kube     client.Client
	Settings *settings.Settings
	Events   notify.Events
	Metrics  *metrics.Metrics

	// Unreachable is set while the last check has failed.
	Unreachable atomic.Bool
}

// Start runs until ctx ends.
func (w *Watchdog) Start(ctx context.Context) error {
	interval := w.Settings.Webhooks.CheckInterval
	for pause := min(firstCheck, interval); ; pause = interval {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
			w.check(ctx)
		}
	}
}

func (w *Watchdog) check(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	switch err := selfcheck.Run(ctx, w.Kube, w.Settings.Namespace); {
	case err == nil:
		w.Unreachable.Store(false)
		w.Metrics.WebhookChecked(true)
	case errors.Is(err, selfcheck.ErrNotCalled):
		w.Unreachable.Store(true)
		w.Metrics.WebhookChecked(false)
		w.Events.WebhookUnreachable(w.Settings.Webhooks.Name, err)
		log.FromContext(ctx).Error(err, "No drain or rollout is held")
	default:
		log.FromContext(ctx).Error(err, "Cannot check the webhooks")
	}
}
