package wire

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/offramp-dev/offramp/lab/internal/cloud/model"
)

const tokenTTLHeader = "X-Aws-Ec2-Metadata-Token-Ttl-Seconds" //nolint:gosec // a header's name

// ServeMetadata serves one instance's metadata on loopback, with IMDSv2 only, and returns the URL.
func (s *Server) ServeMetadata(ctx context.Context, id string) (string, error) {
	listener, err := model.ListenOnLoopback(ctx)
	if err != nil {
		return "", fmt.Errorf("serve the metadata of %s: %w", id, err)
	}
	token, mux := model.UUID(), http.NewServeMux()
	mux.HandleFunc("PUT /latest/api/token", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(tokenTTLHeader) == "" {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		w.Header().Set(tokenTTLHeader, r.Header.Get(tokenTTLHeader))
		_, _ = io.WriteString(w, token)
	})
	mux.HandleFunc("GET /latest/meta-data/", func(w http.ResponseWriter, r *http.Request) {
		switch text := s.metadata(id, strings.TrimPrefix(r.URL.Path, "/latest/meta-data/")); {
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

func (s *Server) metadata(id, path string) string {
	const eventTime = "2 Jan 2006 15:04:05 GMT"
	switch i, _ := s.cloud.DescribeInstance(id); {
	case path == "instance-id":
		return id
	case path == "spot/instance-action" && !i.ReclaimAt.IsZero():
		return fmt.Sprintf(`{"action": "terminate", "time": %q}`, i.ReclaimAt.UTC().Format(time.RFC3339))
	case path == "events/recommendations/rebalance" && !i.RebalancedAt.IsZero():
		return fmt.Sprintf(`{"noticeTime": %q}`, i.RebalancedAt.UTC().Format(time.RFC3339))
	case path == "events/maintenance/scheduled" && !i.MaintenanceAt.IsZero():
		return fmt.Sprintf(`[{"Code": "instance-reboot", "State": "active", "EventId": "instance-event-%s", "Description": "scheduled reboot", "NotBefore": %q, "NotAfter": %q}]`,
			id[2:], i.MaintenanceAt.Format(eventTime), i.MaintenanceEnds.Format(eventTime))
	case path == "events/maintenance/scheduled":
		return "[]"
	}
	return ""
}
