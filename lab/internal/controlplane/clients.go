package controlplane

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
)

// Kubectl runs the real kubectl as an administrator, and returns all that it printed.
func (c *ControlPlane) Kubectl(ctx context.Context, args ...string) (string, error) {
	return c.run(ctx, "", c.programs.Kubectl, args)
}

// Apply runs kubectl apply on a manifest.
func (c *ControlPlane) Apply(ctx context.Context, manifest string) error {
	_, err := c.run(ctx, manifest, c.programs.Kubectl, []string{"apply", "--server-side", "--filename=-"})
	return err
}

// Helm runs the real helm as an administrator, and returns all that it printed.
func (c *ControlPlane) Helm(ctx context.Context, args ...string) (string, error) {
	helm, err := binaries.Helm(ctx, func(string) {})
	if err != nil {
		return "", err
	}
	return c.run(ctx, "", helm, args)
}

// run works in the checkout, so that a scenario can name the chart.
func (c *ControlPlane) run(ctx context.Context, input, program string, args []string) (string, error) {
	checkout, err := binaries.Checkout()
	if err != nil {
		return "", err
	}
	cmd := c.box.Command(ctx, program, args...)
	cmd.Dir, cmd.Stdin = checkout, strings.NewReader(input)
	cmd.Env = []string{"KUBECONFIG=" + c.Kubeconfig, "HOME=" + c.box.Path(), "PATH=" + os.Getenv("PATH")}
	started := time.Now()
	raw, err := cmd.CombinedOutput()
	output, command := string(bytes.TrimSpace(raw)), filepath.Base(program)+" "+strings.Join(args, " ")
	if log, logErr := c.box.OpenLog(filepath.Base(program)); logErr == nil {
		_, _ = fmt.Fprintf(log, "%s $ %s\n%s\n", started.Format(time.StampMilli), command, output)
		_ = log.Close()
	}
	if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return output, fmt.Errorf("%s: %w: %s", command, err, output[strings.LastIndexByte(output, '\n')+1:])
	}
	return output, nil
}
