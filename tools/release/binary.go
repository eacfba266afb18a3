package main

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// binary is one of the programs, built statically.
type binary struct {
	program, path, system, arch string
	info                        *buildinfo.BuildInfo
	// version is read back from the binary, so that nothing is labelled with another.
	version string
}

func (r release) build(ctx context.Context, program, goos, arch, path string) (binary, error) {
	fmt.Fprintf(os.Stderr, "Building %s for %s/%s.\n", program, goos, arch)
	// Where git cannot read the checkout, there is no version to record.
	stamp := exec.CommandContext(ctx, "git", "-C", r.checkout, "rev-parse", "HEAD").Run() == nil //nolint:gosec // git, on the checkout
	//nolint:gosec // the go command, on the checkout
	cmd := exec.CommandContext(ctx, "go", "-C", r.checkout, "build", "-trimpath", fmt.Sprint("-buildvcs=", stamp), "-ldflags=-s -w", "-o", path, "./cmd/"+program)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+arch), os.Stderr
	if err := cmd.Run(); err != nil {
		return binary{}, fmt.Errorf("build %s: %w", filepath.Base(path), err)
	}
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return binary{}, err
	}
	b := binary{program: program, path: path, system: goos, arch: arch, info: info, version: info.Main.Version}
	// Outside a git checkout there is none, and neither a tag nor a chart may be called "(devel)".
	if b.version == "(devel)" {
		b.version = "v0.0.0-devel"
	}
	return b, nil
}
