// Package hold makes removers wait: the gate, the placeholder and the stop hook.
// It runs on every replica, never calls AWS, and lets everything pass on any fault of its own.
package hold

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/controllers/internal/observe"
	"github.com/offramp-dev/offramp/controllers/internal/placeholder"
	"github.com/offramp-dev/offramp/controllers/internal/plan"
	"github.com/offramp-dev/offramp/controllers/internal/remover"
	"github.com/offramp-dev/offramp/internal/metrics"
	"github.com/offramp-dev/offramp/internal/request"
)

const (
	// staleLeases leaves room for one replica to take over from another.
	staleLeases = 3
	// answerTimeout is the 2 s after which the API server and the stop hook give up on us.
	answerTimeout = 2 * time.Second
)

var pass = plan.Answer{Open: true}

// Holds serves the webhooks and the stop hook.
type Holds struct {
	*observe.Observer
	Desk         *request.Desk
	Placeholders placeholder.Keeper
	Metrics      *metrics.Metrics
}

// handlers are by the paths that the chart names.
func (h *Holds) handlers() map[string]admission.HandlerFunc {
	return map[string]admission.HandlerFunc{
		"/gate/eviction": h.failOpen(h.eviction), "/gate/deletion": h.failOpen(h.deletion), "/cordon": h.failOpen(h.cordon),
		"/let-finish": h.restoreGrace, "/stop-hook": h.inject,
	}
}

// Register adds the webhooks.
func (h *Holds) Register(server webhook.Server) {
	for path, handler := range h.handlers() {
		// A panic that was recovered would be answered as a refusal, whereas a broken connection is ignored.
		server.Register(path, &admission.Webhook{RecoverPanic: new(false), Handler: admission.HandlerFunc(func(ctx context.Context, req admission.Request) admission.Response {
			defer h.Metrics.WebhookAnswered(path[1:], time.Now())
			return handler(ctx, req)
		})})
	}
}

// failOpen refuses with 429, the only code on which kubectl drain tries again.
func (h *Holds) failOpen(decide func(context.Context, admission.Request) (plan.Answer, error)) admission.HandlerFunc {
	return func(ctx context.Context, req admission.Request) admission.Response {
		ctx, cancel := context.WithTimeout(ctx, answerTimeout)
		defer cancel()
		answer, err := decide(ctx, req)
		if err != nil {
			log.FromContext(ctx).Error(err, "Letting a request pass unchecked")
		}
		if err != nil || answer.Open {
			return admission.Allowed("")
		}
		if answer.Departure != "" {
			answer.Message += fmt.Sprintf(` To end it now: "kubectl annotate departure %s %s=true". To pause offramp: "kubectl -n %s create configmap %s --from-literal=for=1h".`,
				answer.Departure, v1alpha1.ReleaseAnnotation, h.Settings.Namespace, v1alpha1.PauseName)
		}
		refusal := admission.Errored(http.StatusTooManyRequests, errors.New(answer.Message))
		// Not for everyone: client-go then tries ten times before it shows the sentence.
		if remover.Impatient(req.UserInfo.Username) {
			refusal.Result.Details = &metav1.StatusDetails{RetryAfterSeconds: 1}
		}
		return refusal
	}
}

func dryRun(req admission.Request) bool { return req.DryRun != nil && *req.DryRun }
