//go:build owners

package owners

import (
	"os/exec"
	"strings"
	"testing"
)

// helm needs real nodes, and so a process of its own.
func TestTheCorrectionsWithTheRealCloudController(t *testing.T) {
	if *labProgram == "" {
		t.Skip("make e2e-owners runs this")
	}
	var story strings.Builder
	cmd := exec.CommandContext(t.Context(), *labProgram, //nolint:gosec // the flag names it
		"run", "helm-uninstall-undoes-corrections", "--nodes", "real", "--cloud-controller", "real", "--json")
	cmd.Stderr = &story
	output, err := cmd.Output()
	if t.Log(strings.TrimSpace(string(output))); err != nil {
		t.Errorf("%v:\n%s", err, &story)
	}
}
