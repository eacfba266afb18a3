package controlplane

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

// Outage kills the API server, and returns once it has been down for so long and is ready again. The new one runs until ctx ends.
func (c *ControlPlane) Outage(ctx context.Context, length time.Duration) error {
	c.mu.Lock()
	server := c.server
	c.processes = slices.DeleteFunc(c.processes, func(p *sandbox.Process) bool { return p == server })
	c.mu.Unlock()
	server.Kill()
	if err := sandbox.Sleep(ctx, length); err != nil {
		return err
	}
	return c.startAPIServer(ctx, c.etcd)
}

// WithLaggingWatches points a kubeconfig at a proxy that delivers every watch event late, so that its user's caches are stale.
func (c *ControlPlane) WithLaggingWatches(ctx context.Context, kubeconfig string, lag time.Duration) error {
	upstream, upstreamErr := rest.TransportFor(&rest.Config{TLSClientConfig: c.Config.TLSClientConfig})
	config, err := clientcmd.LoadFromFile(kubeconfig)
	if err = errors.Join(err, upstreamErr); err != nil {
		return err
	}
	proxy := httptest.NewTLSServer(&httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "https", Host: c.address}) },
		Transport: upstream, FlushInterval: -1, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		ModifyResponse: func(r *http.Response) error {
			if r.Request.URL.Query().Get("watch") == "true" {
				r.Body = delayed(ctx, r.Body, lag)
			}
			return nil
		},
	})
	context.AfterFunc(ctx, proxy.Close)
	for _, cluster := range config.Clusters {
		cluster.Server, cluster.CertificateAuthorityData = proxy.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw})
	}
	return clientcmd.WriteToFile(*config, kubeconfig)
}

// delayed keeps the pace of a stream, and shifts it in time.
func delayed(ctx context.Context, stream io.ReadCloser, lag time.Duration) io.ReadCloser {
	type piece struct {
		due  time.Time
		data []byte
	}
	pieces := make(chan piece, 4096)
	reader, writer := io.Pipe()
	go func() {
		defer close(pieces)
		defer func() { _ = stream.Close() }()
		for buffer := make([]byte, 32<<10); ; {
			n, err := stream.Read(buffer)
			if pieces <- (piece{time.Now().Add(lag), bytes.Clone(buffer[:n])}); err != nil {
				return
			}
		}
	}()
	go func() {
		for p := range pieces {
			_ = sandbox.Sleep(ctx, time.Until(p.due))
			_, _ = writer.Write(p.data)
		}
		_ = writer.Close()
	}()
	return reader
}
