package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// dist has whatever version the checkout has.
func (r release) dist(ctx context.Context) error {
	binaries, err := r.commands(ctx, r.out)
	if err != nil {
		return err
	}
	chart, err := r.chart(binaries[0].version, "offramp")
	if err != nil {
		return err
	}
	names := []string{chart}
	for _, b := range binaries {
		names = append(names, filepath.Base(b.path))
	}
	return r.writeSums(names)
}

// commands builds offramp for each platform.
func (r release) commands(ctx context.Context, dir string) (binaries []binary, err error) {
	for _, system := range r.systems {
		for _, arch := range r.architectures {
			b, err := r.build(ctx, "offramp", system, arch, filepath.Join(dir, fmt.Sprintf("offramp-%s-%s", system, arch)))
			if err != nil {
				return nil, err
			}
			binaries = append(binaries, b)
		}
	}
	return binaries, nil
}

func (r release) write(name string, content []byte) error {
	return os.WriteFile(filepath.Join(r.out, name), content, 0o644) //nolint:gosec // it is published
}

func (r release) writeSums(names []string) (err error) {
	var sums []byte
	for _, name := range names {
		content, readErr := os.ReadFile(filepath.Join(r.out, name)) //nolint:gosec // just written
		sums, err = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), name), errors.Join(err, readErr)
	}
	if err != nil {
		return err
	}
	fmt.Print(string(sums))
	return r.write("SHA256SUMS", sums)
}
