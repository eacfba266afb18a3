// Command release builds offramp's image, its binaries, its packaged chart, or a whole release. It needs no Docker.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

type release struct {
	checkout, out, scratch, helm string
	// architectures are those of the image, and of the binaries for each of systems.
	architectures, systems []string
	push                   bool
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var (
		r             = release{systems: []string{"linux", "darwin"}}
		out           = flag.String("out", "../../dist", "the folder to write to")
		architectures = flag.String("arch", "amd64,arm64", "the architectures")
		reference     = flag.String("image", "offramp", "image: its REPOSITORY or REPOSITORY:TAG; the tag is the version by default")
		version       = flag.String("version", "", "release: its version, such as v0.1.0")
		registry      = flag.String("registry", "", "release: where its image and its chart belong, as HOST/PATH")
	)
	flag.StringVar(&r.checkout, "checkout", "../..", "offramp's source")
	flag.BoolVar(&r.push, "push", false, "push the image, and a release's chart, with Docker's stored credentials")
	flag.StringVar(&r.helm, "helm", "helm", "release: the helm program")
	flag.Parse()
	scratch, err := os.MkdirTemp("", "offramp-release-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	r.scratch, r.architectures = scratch, strings.Split(*architectures, ",")
	if r.out, err = filepath.Abs(*out); err != nil {
		return err
	}
	if err := os.MkdirAll(r.out, 0o750); err != nil {
		return err
	}
	switch strings.Join(flag.Args(), " ") {
	case "image":
		return r.image(ctx, *reference)
	case "dist":
		return r.dist(ctx)
	case "release":
		return r.release(ctx, *version, *registry)
	}
	return errors.New("give the flags, and then image, dist or release")
}

// output runs a program, and has its complaint in any error.
func output(ctx context.Context, program string, args ...string) (string, error) {
	var complaint strings.Builder
	cmd := exec.CommandContext(ctx, program, args...) //nolint:gosec // git, or the helm that the user names
	cmd.Stderr = &complaint
	text, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %s", filepath.Base(program), strings.Join(args, " "), err, strings.TrimSpace(complaint.String()))
	}
	return string(text), nil
}
