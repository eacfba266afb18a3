package simnode

import (
	"context"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

// program is what a container imitates.
type program int

const (
	// idle does nothing, passes its probes and exits at SIGTERM.
	idle program = iota
	// crashing exits as soon as it starts, every time.
	crashing
	ingressNginx
	// traefik closes its listener at SIGTERM, and gives requests 10 s to finish.
	traefik
	// plainProxy is traefik in an image with no shell.
	plainProxy
	// envoy exits at SIGTERM, whatever it is serving. It is for shutdownManager to drain it first.
	envoy
	shutdownManager
)

const (
	traefikGrace = 10 * time.Second
	// workFlag has a program work for so long, and then exit.
	workFlag = "--work"
)

func programOf(spec *corev1.Container) program {
	words := slices.Concat(spec.Command, spec.Args)
	image, _, _ := strings.Cut(path.Base(spec.Image), ":")
	switch image, _, _ = strings.Cut(image, "@"); {
	case slices.Contains(words, "--crash"):
		return crashing
	case slices.Contains(words, "/nginx-ingress-controller"):
		return ingressNginx
	case slices.Contains(words, "shutdown-manager"):
		return shutdownManager
	case image == "envoy":
		return envoy
	case image == "traefik":
		return traefik
	case image == "plain-proxy":
		return plainProxy
	}
	return idle
}

func (p program) serves() bool {
	return p == ingressNginx || p == traefik || p == plainProxy || p == envoy
}

func (p program) hasShell() bool { return p != plainProxy && p != envoy && p != shutdownManager }

// shutDown is what the program does between SIGTERM and its exit.
func (c *container) shutDown(ctx context.Context) {
	if c.server == nil {
		_ = sandbox.Sleep(ctx, durationFlag(c.spec.Args, "--stop-after", 0))
		return
	}
	switch c.program {
	case ingressNginx:
		if sandbox.Sleep(ctx, durationFlag(c.spec.Args, "--shutdown-grace-period", 0)) == nil {
			c.server.Quit()
			<-c.server.Exited()
			_ = sandbox.Sleep(ctx, durationFlag(c.spec.Args, "--post-shutdown-grace-period", 10*time.Second))
		}
	case envoy:
		c.server.Quit()
	default:
		c.server.Quit()
		select {
		case <-c.server.Exited():
		case <-time.After(traefikGrace):
		}
	}
}

// durationFlag reads NAME=VALUE. A bare number is in seconds.
func durationFlag(args []string, name string, fallback time.Duration) time.Duration {
	for _, arg := range args {
		if text, ok := strings.CutPrefix(arg, name+"="); ok {
			if n, err := strconv.ParseInt(text, 10, 32); err == nil {
				return seconds(n)
			}
			if d, err := time.ParseDuration(text); err == nil {
				return d
			}
		}
	}
	return fallback
}
