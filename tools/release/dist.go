package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func (r release) dist(ctx context.Context, helm string) error {
	var files []string
	var version string
	for _, goos := range []string{"linux", "darwin"} {
		for _, arch := range []string{"amd64", "arm64"} {
			b, err := r.build(ctx, "offramp", goos, arch, filepath.Join(r.out, fmt.Sprintf("offramp-%s-%s", goos, arch)))
			if err != nil {
				return err
			}
			files, version = append(files, b.path), b.version
		}
	}
	chartVersion := strings.TrimPrefix(version, "v")
	//nolint:gosec // the user names helm
	cmd := exec.CommandContext(ctx, helm, "package", filepath.Join(r.checkout, "charts", "offramp"), "--version", chartVersion, "--app-version", version, "--destination", r.out)
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("package the chart: %w", err)
	}

	var sums []byte
	for _, path := range append(files, filepath.Join(r.out, "offramp-"+chartVersion+".tgz")) {
		content, err := os.ReadFile(path) //nolint:gosec // just written
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), filepath.Base(path))
	}
	fmt.Print(string(sums))
	return os.WriteFile(filepath.Join(r.out, "SHA256SUMS"), sums, 0o644) //nolint:gosec // it is published
}
