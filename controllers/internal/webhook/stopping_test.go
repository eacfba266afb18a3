package webhook

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

func TestAStoppingReplicaClosesEachConnectionAfterItsAnswer(t *testing.T) {
	stopping, hooks := make(chan struct{}), webhook.NewServer(webhook.Options{})
	(&Holds{Stopping: stopping}).Register(hooks)
	server := httptest.NewServer(hooks.WebhookMux())
	defer server.Close()
	closes := func() bool {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+"/gate/eviction", nil)
		response, err := server.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = response.Body.Close() }()
		return response.Close
	}
	if closes() {
		t.Error("a replica that runs closes the connection")
	}
	if close(stopping); !closes() {
		t.Error("a replica that is stopping keeps the connection")
	}
}
