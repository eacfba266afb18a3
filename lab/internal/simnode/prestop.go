package simnode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

func (c *container) preStop(ctx context.Context, hook *corev1.LifecycleHandler) error {
	switch {
	case hook.Sleep != nil:
		return sandbox.Sleep(ctx, seconds(hook.Sleep.Seconds))
	case hook.Exec != nil && len(hook.Exec.Command) > 0:
		return c.exec(ctx, hook.Exec.Command)
	case hook.HTTPGet != nil && hook.HTTPGet.Host == "" && hook.HTTPGet.Path == shutdownReadyPath:
		return c.pod.awaitDrained(ctx)
	case hook.HTTPGet != nil:
		return httpGet(ctx, hook.HTTPGet)
	}
	return errors.New("simulated nodes run only exec, sleep and httpGet hooks")
}

// httpGet asks once, waits for the whole body, and ignores the status, as the kubelet does.
func httpGet(ctx context.Context, get *corev1.HTTPGetAction) error {
	if !net.ParseIP(get.Host).IsLoopback() {
		return errors.New("simulated nodes reach only loopback addresses")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+net.JoinHostPort(get.Host, get.Port.String())+get.Path, nil)
	if err != nil {
		return err
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// exec runs the command on this machine, with the toolbox standing in for the image's files.
func (c *container) exec(ctx context.Context, command []string) error {
	switch {
	case c.program == shutdownManager && isEnvoyShutdown(command):
		return c.drainEnvoy(ctx, command)
	case c.program == plainProxy && command[0] == "/plain-proxy":
		return sandbox.Sleep(ctx, time.Second)
	case !c.program.hasShell():
		return fmt.Errorf("the image has no program %q", command[0])
	}
	config := c.pod.node.pool.config
	// env looks the program up on the container's PATH, not on ours.
	cmd := config.Sandbox.Command(ctx, "env")
	for _, arg := range command {
		cmd.Args = append(cmd.Args, strings.ReplaceAll(arg, "/wait-shutdown", "wait-shutdown"))
	}
	cmd.Dir = config.Sandbox.Path()
	cmd.Env = append(c.environment(),
		"PATH="+config.Toolbox+string(filepath.ListSeparator)+os.Getenv("PATH"),
		fmt.Sprintf("LAB_WAIT_SHUTDOWN_URL=http://%s/%s/%s", c.pod.node.pool.waitShutdown, c.pod.object.UID, c.spec.Name))
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %.500s", err, output)
	}
	return nil
}

func (c *container) environment() []string {
	var env []string
	for _, variable := range c.spec.Env {
		// These name libraries of the image, which this machine does not have.
		if strings.HasPrefix(variable.Name, "LD_") {
			continue
		}
		value := variable.Value
		if variable.ValueFrom != nil && variable.ValueFrom.FieldRef != nil {
			value = c.pod.field(variable.ValueFrom.FieldRef.FieldPath)
		}
		env = append(env, variable.Name+"="+value)
	}
	return env
}

// field is the downward API.
func (p *pod) field(path string) string {
	path, key, _ := strings.Cut(strings.TrimSuffix(path, "']"), "['")
	switch path {
	case "metadata.name":
		return p.object.Name
	case "metadata.namespace":
		return p.object.Namespace
	case "metadata.uid":
		return string(p.object.UID)
	case "metadata.labels":
		return p.object.Labels[key]
	case "metadata.annotations":
		return p.object.Annotations[key]
	case "spec.nodeName":
		return p.object.Spec.NodeName
	case "spec.serviceAccountName":
		return p.object.Spec.ServiceAccountName
	case "status.podIP":
		return p.ips[0]
	case "status.podIPs":
		return strings.Join(p.ips, ",")
	case "status.hostIP":
		return p.node.Address().String()
	}
	return ""
}
