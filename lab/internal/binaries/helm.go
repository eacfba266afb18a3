package binaries

import (
	"context"
	"os/exec"
	"path/filepath"
)

const condaHelmVersion = "4.2.0"

// Helm takes helm from PATH, else from conda-forge, else builds it.
func Helm(ctx context.Context, progress Progress) (string, error) {
	if path, err := exec.LookPath("helm"); err == nil {
		return path, nil
	}
	dir, err := once(ctx, "helm-"+condaHelmVersion, progress, func(dir string) error {
		if _, err := exec.LookPath("micromamba"); err == nil && conda(ctx, dir, progress, "kubernetes-helm="+condaHelmVersion) == nil {
			return nil
		}
		checkout, err := Checkout()
		if err != nil {
			return err
		}
		progress("Building helm from Go modules, once.")
		return runTool(ctx, progress, "building helm", []string{"CGO_ENABLED=0", "GOWORK=off"}, "go", "-C", filepath.Join(checkout, "tools", "helm"),
			"build", "-buildvcs=false", "-o", filepath.Join(dir, "bin", "helm"), "helm.sh/helm/v4/cmd/helm")
	})
	return filepath.Join(dir, "bin", "helm"), err
}
