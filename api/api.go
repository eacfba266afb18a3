// Package api is the read-only HTTP API, and the status page. Every replica serves them from its own cache.
package api

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/offramp-dev/offramp/internal/status/view"
)

// source is where the API gets its answers.
type source interface {
	Snapshot(ctx context.Context) (view.Snapshot, error)
	// Node takes a name or an instance id, and returns nil if no Node has it.
	Node(ctx context.Context, name string) (*view.NodeIdentity, error)
	// Preview wraps view.ErrNotFound or view.ErrTooMany where the request is at fault.
	Preview(ctx context.Context, request view.PreviewRequest) (view.Preview, error)
	// Ready says why this replica should get no requests yet.
	Ready(r *http.Request) error
	// Authorize returns the status for a bearer token, which may be empty: 200, 401 or 403.
	Authorize(ctx context.Context, token string) (status int, err error)
}

// New returns the handler for every route.
func New(from source, metrics prometheus.Gatherer) http.Handler {
	router := chi.NewRouter()
	router.Use(newLimiter().limit, guard(from))
	router.NotFound(func(w http.ResponseWriter, _ *http.Request) {
		problem(w, http.StatusNotFound, "There is no such route; /openapi.json lists them.")
	})
	router.MethodNotAllowed(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Allow", http.MethodGet)
		problem(w, http.StatusMethodNotAllowed, "The API is read-only; use GET.")
	})
	router.Get("/healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	router.Get("/readyz", func(w http.ResponseWriter, r *http.Request) {
		if err := from.Ready(r); err != nil {
			problem(w, http.StatusServiceUnavailable, err.Error())
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	router.Get("/metrics", serveMetrics(from, metrics))
	servePage(router)

	config := huma.DefaultConfig("offramp", "v1")
	// The documentation page loads outside scripts, and schema links would add a field to every answer.
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
	config.RejectUnknownQueryParameters = true
	config.Formats = map[string]huma.Format{
		"application/json": huma.DefaultJSONFormat, "json": huma.DefaultJSONFormat, "text/plain": {Marshal: writeText},
	}
	routes, h := humachi.New(router, config), newHandlers(from)
	get := func(id, path, summary string) huma.Operation {
		return huma.Operation{OperationID: id, Method: http.MethodGet, Path: path, Summary: summary}
	}
	huma.Register(routes, get("get-status", "/v1/status", "What is leaving, the balancers, and what is protected"),
		h.getStatus)
	huma.Register(routes, get("get-preview", "/v1/preview", "What would come of draining nodes, or of a rollout"),
		h.getPreview)
	huma.Register(routes, get("get-history", "/v1/history", "A line for each drain or rollout, and totals"), h.getHistory)
	huma.Register(routes, get("get-story", "/v1/history/{id}", "One of those, with its departures"), h.getStory)
	huma.Register(routes, get("list-departures", "/v1/departures", "List departures, newest first"), h.listDepartures)
	huma.Register(routes, get("get-departure", "/v1/departures/{name}", "One departure"), h.getDeparture)
	huma.Register(routes, get("get-node", "/v1/nodes/{name}", "Ask whether a node is safe to terminate"), h.getNode)
	huma.Register(routes, get("list-balancers", "/v1/balancers", "List balancers, with their headroom and settings"),
		h.listBalancers)
	huma.Register(routes, get("get-coverage", "/v1/coverage", "The workloads behind a balancer, and what protects each"),
		h.getCoverage)
	huma.Register(routes, get("list-summaries", "/v1/summaries", "Older rollouts, whose departures have been summed up"),
		h.listSummaries)
	huma.Register(routes, get("list-findings", "/v1/findings", "What the doctor finds"), h.listFindings)
	return router
}

// writeText is the format for Accept: text/plain. Every answer has a String method, and every refusal is an error.
func writeText(w io.Writer, body any) error {
	if err, refused := body.(error); refused {
		parts := []string{err.Error()}
		if model, ok := body.(*huma.ErrorModel); ok {
			for _, detail := range model.Errors {
				parts = append(parts, detail.Error())
			}
		}
		body = view.Plain(strings.Join(parts, "; ")) + "\n"
	}
	_, err := fmt.Fprint(w, body)
	return err
}

func problem(w http.ResponseWriter, status int, detail string) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(huma.ErrorModel{Status: status, Title: http.StatusText(status), Detail: detail})
}

func unavailable(err error) error {
	return huma.Error503ServiceUnavailable(fmt.Sprintf("The cluster cannot be read yet (%v); try again.", err))
}
