package realnode

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
)

// Each proxy keeps its own defaults for stopping. It is process 1, so its backend lasts for as long as it does.
const (
	traefikStart = `#!/bin/sh
/backend &
exec /traefik --entrypoints.web.address=:80 --entrypoints.traefik.address=:8080 --ping \
  --providers.file.filename=/routes.yaml --global.checknewversion=false
`
	traefikRoutes = `http:
  routers: {all: {entryPoints: [web], rule: 'PathPrefix("/")', service: backend}}
  services: {backend: {loadBalancer: {servers: [{url: "http://127.0.0.1:8000"}]}}}
`
	// With -W, its master would wait for the backend to exit too.
	haproxyStart = `#!/bin/sh
/backend &
exec /haproxy -db -f /haproxy.cfg
`
	haproxyConfig = `global
  maxconn 1000
defaults
  mode http
  timeout connect 5s
  timeout client 1h
  timeout server 1m
listen web
  bind :80
  server backend 127.0.0.1:8000
frontend probes
  bind :8080
  monitor-uri /ping
`
)

// buildProxyImage is for the large images, which only the scenarios that use them get.
func buildProxyImage(ctx context.Context, box *sandbox.Sandbox, root string, proxy scenario.Proxy, progress binaries.Progress) error {
	image := newFiles()
	switch proxy {
	case scenario.Traefik:
		program, err := binaries.Traefik(ctx, progress)
		if err != nil {
			return err
		}
		image.addProgram(ctx, box, root, "traefik", program)
		image.write("start", traefikStart)
		image.write("routes.yaml", traefikRoutes)
	case scenario.HAProxy:
		tree, err := binaries.HAProxy(ctx, progress)
		if err != nil {
			return err
		}
		image.addProgram(ctx, box, tree, "haproxy", filepath.Join(tree, "usr", "sbin", "haproxy"))
		image.write("start", haproxyStart)
		image.write("haproxy.cfg", haproxyConfig)
		// As in the project's own image: HAProxy then finishes its requests.
		image.stopSignal = "SIGUSR1"
	default:
		return nil
	}
	backend, err := binaries.Ingressd(ctx, progress)
	image.addBusyBox(root)
	image.addProgram(ctx, box, root, "backend", backend)
	return errors.Join(err, image.save(box, string(proxy), "localhost/"+string(proxy)+":lab", `["/start"]`))
}
