// Package api is the read-only HTTP API. Every replica serves it from its own cache.
package api

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"github.com/go-chi/chi/v5"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/view"
)

// source is where the API gets its answers.
type source interface {
	// Departures returns them all. The API does not change them.
	Departures(ctx context.Context) ([]v1alpha1.Departure, error)
	// Node returns nil if there is none of that name.
	Node(ctx context.Context, name string) (*view.NodeIdentity, error)
	// Ready says why this replica should get no requests yet.
	Ready(r *http.Request) error
}

// New returns the handler for every route.
func New(from source, metrics http.Handler) http.Handler {
	router := chi.NewRouter()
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
	router.Method(http.MethodGet, "/metrics", metrics)

	config := huma.DefaultConfig("offramp", "v1")
	// The documentation page loads outside scripts, and schema links would add a field to every answer.
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
	routes := humachi.New(router, config)
	huma.Register(routes, huma.Operation{
		OperationID: "list-departures", Method: http.MethodGet, Path: "/v1/departures", Summary: "List departures, newest first",
	}, handlers{from}.listDepartures)
	huma.Register(routes, huma.Operation{
		OperationID: "get-node", Method: http.MethodGet, Path: "/v1/nodes/{name}", Summary: "Ask whether a node is safe to terminate",
	}, handlers{from}.getNode)
	return router
}

func problem(w http.ResponseWriter, status int, detail string) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(huma.ErrorModel{Status: status, Title: http.StatusText(status), Detail: detail})
}

func unavailable(err error) error {
	return huma.Error503ServiceUnavailable(fmt.Sprintf("The cluster cannot be read yet (%v); try again.", err))
}
