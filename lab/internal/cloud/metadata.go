package cloud

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

const tokenTTLHeader = "X-Aws-Ec2-Metadata-Token-Ttl-Seconds" //nolint:gosec // a header's name

// ServeMetadata serves one instance's metadata on loopback, with IMDSv2 only, and returns the URL.
func (c *Cloud) ServeMetadata(ctx context.Context, id string) (string, error) {
	listener, err := listenOnLoopback(ctx)
	if err != nil {
		return "", fmt.Errorf("serve the metadata of %s: %w", id, err)
	}
	token, mux := randomHex(32), http.NewServeMux()
	mux.HandleFunc("PUT /latest/api/token", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(tokenTTLHeader) == "" {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		w.Header().Set(tokenTTLHeader, r.Header.Get(tokenTTLHeader))
		_, _ = io.WriteString(w, token)
	})
	mux.HandleFunc("GET /latest/meta-data/", func(w http.ResponseWriter, r *http.Request) {
		switch text := c.metadata(id, strings.TrimPrefix(r.URL.Path, "/latest/meta-data/")); {
		case r.Header.Get("X-Aws-Ec2-Metadata-Token") != token:
			w.WriteHeader(http.StatusUnauthorized)
		case text == "":
			http.NotFound(w, r)
		default:
			_, _ = io.WriteString(w, text)
		}
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
	return "http://" + listener.Addr().String(), nil
}

func (c *Cloud) metadata(id, path string) string {
	const eventTime = "2 Jan 2006 15:04:05 GMT"
	defer c.lock()()
	switch i := c.instances[id]; {
	case path == "instance-id":
		return id
	case path == "spot/instance-action" && !i.reclaimAt.IsZero():
		return fmt.Sprintf(`{"action": "terminate", "time": %q}`, i.reclaimAt.UTC().Format(time.RFC3339))
	case path == "events/recommendations/rebalance" && !i.rebalancedAt.IsZero():
		return fmt.Sprintf(`{"noticeTime": %q}`, i.rebalancedAt.UTC().Format(time.RFC3339))
	case path == "events/maintenance/scheduled" && !i.maintenanceAt.IsZero():
		return fmt.Sprintf(`[{"Code": "instance-reboot", "State": "active", "EventId": "instance-event-%s", "Description": "scheduled reboot", "NotBefore": %q, "NotAfter": %q}]`,
			id[2:], i.maintenanceAt.Format(eventTime), i.maintenanceAt.Add(maintenanceWindow).Format(eventTime))
	case path == "events/maintenance/scheduled":
		return "[]"
	}
	return ""
}
