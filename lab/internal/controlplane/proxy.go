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
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

// Proxy stands between one client and the API server, and can make the server slow for that client alone.
type Proxy struct {
	callDelay atomic.Int64
}

// SlowCalls makes every later call wait so long before it is passed on. Watches do not wait.
func (p *Proxy) SlowCalls(delay time.Duration) { p.callDelay.Store(int64(delay)) }

// Interpose points a kubeconfig at a new proxy, which delivers every watch event watchLag late, so that its user's caches are stale.
func (c *ControlPlane) Interpose(ctx context.Context, kubeconfig string, watchLag time.Duration) (*Proxy, error) {
	upstream, upstreamErr := rest.TransportFor(&rest.Config{TLSClientConfig: c.Config.TLSClientConfig})
	config, err := clientcmd.LoadFromFile(kubeconfig)
	if err = errors.Join(err, upstreamErr); err != nil {
		return nil, err
	}
	forward := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "https", Host: c.address}) },
		Transport: upstream, FlushInterval: -1, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		ModifyResponse: func(r *http.Response) error {
			if watchLag > 0 && isWatch(r.Request) {
				r.Body = delayed(ctx, r.Body, watchLag)
			}
			return nil
		},
	}
	p := &Proxy{}
	server := httptest.NewTLSServer(p.delaying(forward))
	context.AfterFunc(ctx, server.Close)
	for _, cluster := range config.Clusters {
		cluster.Server, cluster.CertificateAuthorityData = server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	}
	return p, clientcmd.WriteToFile(*config, kubeconfig)
}

func (p *Proxy) delaying(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isWatch(r) || sandbox.Sleep(r.Context(), time.Duration(p.callDelay.Load())) == nil {
			next.ServeHTTP(w, r)
		}
	})
}

func isWatch(r *http.Request) bool { return r.URL.Query().Get("watch") == "true" }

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
