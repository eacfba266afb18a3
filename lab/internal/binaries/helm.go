package binaries

import (
	"context"
	"os"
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

// Conda installs packages from conda-forge, once, and returns the folder of their programs.
func Conda(ctx context.Context, name string, progress Progress, packages ...string) (string, error) {
	dir, err := once(ctx, name, progress, func(dir string) error { return conda(ctx, dir, progress, packages...) })
	return filepath.Join(dir, "bin"), err
}

func conda(ctx context.Context, dir string, progress Progress, packages ...string) error {
	progress("Installing " + packages[0] + " from conda-forge, once.")
	args := append([]string{"create", "-y", "-q", "-p", dir, "--override-channels", "-c", "conda-forge"}, packages...)
	return runTool(ctx, progress, "installing from conda-forge", nil, "micromamba", args...)
}

// once fills a folder of the cache, unless that has been done to the end before.
func once(ctx context.Context, name string, progress Progress, fill func(dir string) error) (string, error) {
	dir, err := cachePath(name)
	if err != nil {
		return "", err
	}
	mark := filepath.Join(dir, completeMark)
	return dir, withLock(ctx, dir, progress, func() error {
		if _, err := os.Stat(mark); err == nil {
			return nil
		}
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
		if err := fill(dir); err != nil {
			return err
		}
		return os.WriteFile(mark, nil, 0o600)
	})
}
