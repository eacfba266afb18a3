// Package webhook makes removers wait: the gate, the placeholder and the stop hook.
// It runs on every replica and never calls AWS. A request is answered from memory, and errands make its
// API calls. At a fault that leaves no answer the request passes, and that is counted.
package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/offramp-dev/offramp/controllers/internal/notify"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/kube/placeholder"
	"github.com/offramp-dev/offramp/internal/kube/remover"
	"github.com/offramp-dev/offramp/internal/kube/request"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/internal/status/metrics"
	"github.com/offramp-dev/offramp/internal/status/view"
)

const (
	// staleLeases leaves room for one replica to take over from another.
	staleLeases = 3
	// answerTimeout is within the 2 s after which the API server and the stop hook give up on us.
	answerTimeout = 1500 * time.Millisecond
	// tooLate is those 2 s, less the time on the way.
	tooLate = 1900 * time.Millisecond
)

var pass = gate.Answer{Open: true}

// Holds serves the webhooks and the stop hook.
type Holds struct {
	*snapshot.Observer
	Departures   *request.Writer
	Placeholders placeholder.Keeper
	Events       notify.Events
	Metrics      *metrics.Metrics
	// Account is the name by which the API server knows offramp.
	Account string
	// Preview forecasts the drain of a node. It may be nil.
	Preview func(ctx context.Context, node string) (view.Forecast, error)
	// Stopping is closed once this replica has been told to stop. It goes on serving for a while.
	Stopping <-chan struct{}

	errands   errands
	forecasts forecasts
	memory    memory
	// unled is the API server's last word on a lease that has lapsed in the cache.
	unled atomic.Bool
}

// handlers are by the paths that the chart names.
func (h *Holds) handlers() map[string]admission.HandlerFunc {
	return map[string]admission.HandlerFunc{
		"/gate/eviction": h.failOpen(metrics.Eviction, h.eviction),
		"/gate/deletion": h.failOpen(metrics.Deletion, h.deletion),
		"/cordon":        h.failOpen(metrics.Cordon, h.cordon),
		"/let-finish":    h.restoreGrace,
		"/stop-hook":     h.inject,
	}
}

// LearnAccount sets Account.
func (h *Holds) LearnAccount(ctx context.Context) error {
	var review authenticationv1.SelfSubjectReview
	if err := h.Cached.Create(ctx, &review); err != nil {
		return fmt.Errorf("ask the API server for offramp's own name: %w", err)
	}
	h.Account = review.Status.UserInfo.Username
	return nil
}

// Register adds the webhooks.
func (h *Holds) Register(server webhook.Server) {
	for path, handler := range h.handlers() {
		// A panic that was recovered would be answered as a refusal, whereas a broken connection is ignored.
		server.Register(path, h.hangingUp(&admission.Webhook{RecoverPanic: new(false),
			Handler: admission.HandlerFunc(func(ctx context.Context, req admission.Request) admission.Response {
				defer h.Metrics.WebhookAnswered(path[1:], time.Now())
				return handler(ctx, req)
			})}))
	}
}

// hangingUp moves the API server to another replica, one answer at a time. It does not repeat a call whose
// kept-alive connection closes under it, so the eviction would pass.
func (h *Holds) hangingUp(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-h.Stopping:
			w.Header().Set("Connection", "close")
		default:
		}
		next.ServeHTTP(w, r)
	})
}

// failOpen holds with 429, the only code on which kubectl drain tries again.
func (h *Holds) failOpen(
	kind metrics.Request, decide func(context.Context, admission.Request) (gate.Answer, error),
) admission.HandlerFunc {
	return func(ctx context.Context, req admission.Request) admission.Response {
		began := time.Now()
		ctx, cancel := context.WithTimeout(ctx, answerTimeout)
		defer cancel()
		answer, err := decide(ctx, req)
		if took := time.Since(began); err == nil && !answer.Open && took >= tooLate {
			h.unchecked(ctx, kind, req, fmt.Errorf("the refusal took %s, and the API server does not wait so long",
				took.Round(time.Millisecond)))
		}
		if err != nil {
			h.unchecked(ctx, kind, req, err)
		}
		if err != nil || answer.Open {
			return admission.Allowed("").WithWarnings(h.forecast(ctx, kind, req)...)
		}
		if answer.Gone {
			gone := admission.Errored(http.StatusNotFound, errors.New(answer.Message))
			gone.Result.Reason = metav1.StatusReasonNotFound
			return gone
		}
		refusal := admission.Errored(http.StatusTooManyRequests, errors.New(answer.Message+" "+h.pointer(kind, req, answer)))
		// Not for everyone: client-go then tries ten times before it shows the sentence.
		if remover.Impatient(req.UserInfo.Username) {
			refusal.Result.Details = &metav1.StatusDetails{RetryAfterSeconds: 1}
		}
		return refusal
	}
}

// pointer names the command that tells more. A controller's refusal shows in its namespace's Events, whose readers
// may have no rights elsewhere.
func (h *Holds) pointer(kind metrics.Request, req admission.Request, answer gate.Answer) string {
	if kind == metrics.Deletion {
		return fmt.Sprintf("See: kubectl -n %s describe pod %s", req.Namespace, req.Name)
	}
	if pod := h.Pods.Get(client.ObjectKey{Namespace: req.Namespace, Name: req.Name}); pod != nil {
		answer.Node = pod.Spec.NodeName
	}
	return strings.TrimSpace("See: offramp status " + answer.Node)
}

// unchecked tells of a request that passes, though it may have had to be held.
func (h *Holds) unchecked(ctx context.Context, kind metrics.Request, req admission.Request, why error) {
	if dryRun(req) {
		return
	}
	log.FromContext(ctx).Error(why, "Letting a request pass unchecked")
	lapse := metrics.Fault
	if errors.Is(why, errNoLeader) {
		lapse = metrics.NoLeader
	}
	subject := &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: req.Namespace, Name: req.Name}
	if kind == metrics.Cordon {
		subject.Kind = "Node"
	}
	// kubectl describe shows only the Events that have the object's UID. An Eviction comes without its pod.
	if old := (metav1.PartialObjectMetadata{}); json.Unmarshal(req.OldObject.Raw, &old) == nil {
		subject.UID = old.UID
	} else if pod := h.Pods.Get(client.ObjectKey{Namespace: req.Namespace, Name: req.Name}); pod != nil {
		subject.UID = pod.UID
	}
	h.Metrics.Unchecked(kind, lapse, subject)
	h.Events.PassedUnchecked(subject, string(kind), why)
}

func dryRun(req admission.Request) bool { return req.DryRun != nil && *req.DryRun }
