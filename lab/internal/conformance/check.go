package conformance

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/lab/internal/controlplane"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

const (
	node            = "node-1"
	namespace       = "ingress"
	proxyHealthPort = 10256
	// early allows for the kubelet counting a grace period in whole seconds.
	early = 1500 * time.Millisecond
)

const manifest = `---
apiVersion: v1
kind: Service
metadata: {name: %[1]s, namespace: ingress}
spec: {type: LoadBalancer, externalTrafficPolicy: Local, selector: {case: %[1]s}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Pod
metadata: {name: %[1]s, namespace: ingress, labels: {case: %[1]s}}
spec:
  terminationGracePeriodSeconds: %[2]v
  containers:
    - name: controller
      image: localhost/ingress-nginx:lab
      args: [/nginx-ingress-controller, --post-shutdown-grace-period=0, --shutdown-grace-period=%[3]v]
      ports: [{containerPort: 80}]
      readinessProbe: {httpGet: {path: /healthz, port: 10254}, periodSeconds: %[4]v}
      lifecycle: {%[5]s}
`

type checker struct{ *stage.Stage }

// Check prints what it saw, and returns the differences from the table.
func Check(ctx context.Context, st *stage.Stage, out io.Writer) error {
	c := checker{st}
	services, err := c.deploy(ctx)
	if err != nil {
		return err
	}
	errs := make([]error, len(stops))
	rows := make([]string, len(stops))
	var watching sync.WaitGroup
	marksErr := c.checkMarks(ctx, services[0])
	for i, s := range stops {
		watching.Go(func() { rows[i], errs[i] = c.checkStop(ctx, s, services[i]) })
	}
	watching.Wait()
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	_, _ = fmt.Fprintf(table, "CASE\tHEALTH CHECK FAILS\tREQUESTS FAIL\tPOD GONE\n%s\n", strings.Join(rows, "\n"))
	return errors.Join(append(errs, marksErr, table.Flush())...)
}

func (c checker) deploy(ctx context.Context) ([]corev1.Service, error) {
	hook, err := serveHooks(ctx, c.Host())
	if err != nil {
		return nil, err
	}
	var manifests strings.Builder
	for _, s := range stops {
		lifecycle := ""
		if s.preStop != "" {
			lifecycle = "preStop: {" + strings.ReplaceAll(s.preStop, "HOOK", hook) + "}"
		}
		fmt.Fprintf(&manifests, manifest, s.name, cmp.Or(s.gracePeriod, 3*held).Seconds(), s.shutdownWait.Seconds(), cmp.Or(s.probePeriod, time.Second).Seconds(), lifecycle)
	}
	// A pod is refused until its namespace has its ServiceAccount.
	if err := sandbox.Eventually(ctx, controlplane.StartLimit, func(ctx context.Context) error { return c.Apply(ctx, manifests.String()) }); err != nil {
		return nil, err
	}
	services := make([]corev1.Service, len(stops))
	for i, s := range stops {
		if err := c.Kube.Get(ctx, client.ObjectKey{Namespace: namespace, Name: s.name}, &services[i]); err != nil {
			return nil, err
		}
		if err := sandbox.Eventually(ctx, controlplane.StartLimit, func(ctx context.Context) error { return c.serves(ctx, services[i]) }); err != nil {
			return nil, fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return services, nil
}

func (c checker) serves(ctx context.Context, service corev1.Service) error {
	return errors.Join(c.get(ctx, service.Spec.HealthCheckNodePort), c.get(ctx, service.Spec.Ports[0].NodePort))
}

func (c checker) checkMarks(ctx context.Context, service corev1.Service) error {
	for _, m := range marks {
		if _, err := c.Kubectl(ctx, m.kubectl...); err != nil {
			return err
		}
		asInTable := func(ctx context.Context) error {
			if healthy := c.get(ctx, proxyHealthPort) == nil; healthy != m.proxyHealthy {
				return fmt.Errorf("kube-proxy's own check passing is %t", healthy)
			}
			return c.serves(ctx, service)
		}
		if err := cmp.Or(sandbox.Eventually(ctx, lateness, asInTable), sandbox.Consistently(ctx, 2*time.Second, asInTable)); err != nil {
			return fmt.Errorf("after kubectl %s: %w", m.kubectl[0], err)
		}
	}
	return nil
}

func (c checker) checkStop(ctx context.Context, s stop, service corev1.Service) (row string, err error) {
	pod := &corev1.Pod{}
	pod.Namespace, pod.Name = namespace, s.name
	deleted := time.Now()
	if err := c.Kube.Delete(ctx, pod); err != nil {
		return "", err
	}
	observations := []struct {
		what  string
		due   time.Duration
		holds func() error
		seen  time.Duration
	}{
		{what: "the health check fails", holds: func() error { return c.get(ctx, service.Spec.HealthCheckNodePort) }},
		{what: "requests fail", due: s.requestsFail, holds: func() error { return c.get(ctx, service.Spec.Ports[0].NodePort) }},
		{what: "the pod is gone", due: s.gone, holds: func() error { return c.Kube.Get(ctx, client.ObjectKeyFromObject(pod), &corev1.Pod{}) }},
	}
	var watching sync.WaitGroup
	for i := range observations {
		o := &observations[i]
		watching.Go(func() {
			for o.seen < 2*held && o.holds() == nil && sandbox.Sleep(ctx, 200*time.Millisecond) == nil {
				o.seen = time.Since(deleted)
			}
		})
	}
	watching.Wait()
	row = s.name
	for _, o := range observations {
		row += fmt.Sprintf("\t%.1f s", o.seen.Seconds())
		if o.seen < o.due-early || o.seen > o.due+lateness+s.probePeriod {
			err = errors.Join(err, fmt.Errorf("%s: %s after %.1f s, not after %s", s.name, o.what, o.seen.Seconds(), o.due))
		}
	}
	return row, err
}

// get fails unless a new connection to the node is answered with 200.
func (c checker) get(ctx context.Context, port int32) error {
	const patience = 4 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := c.Dial(ctx, node, port)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(patience))
	_, _ = io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost: lab\r\nConnection: close\r\n\r\n")
	status, err := bufio.NewReader(conn).ReadString('\n')
	if err == nil && !strings.Contains(status, " 200 ") {
		err = fmt.Errorf("port %d answers %s", port, strings.TrimSpace(status))
	}
	return err
}

// serveHooks returns its address as the fields of an httpGet.
func serveHooks(ctx context.Context, host string) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return "", err
	}
	server := &http.Server{ReadHeaderTimeout: held, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/error":
			w.WriteHeader(http.StatusInternalServerError)
			return
		case "/closed":
			_ = sandbox.Sleep(r.Context(), held/2)
			panic(http.ErrAbortHandler)
		case "/body-held":
			_ = http.NewResponseController(w).Flush()
		}
		_ = sandbox.Sleep(r.Context(), held)
	})}
	// The kubelet's HTTP client repeats a request that fails on a reused connection.
	server.SetKeepAlivesEnabled(false)
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return fmt.Sprintf("host: %s, port: %s", host, port), err
}
