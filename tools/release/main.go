// Command release builds offramp's image, its binaries and its packaged chart. It needs no Docker.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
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

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var (
		checkout      = flag.String("checkout", "../..", "offramp's source")
		out           = flag.String("out", "../../dist", "the folder to write to")
		architectures = flag.String("arch", "amd64,arm64", "image: its architectures")
		reference     = flag.String("image", "offramp", "the image's REPOSITORY or REPOSITORY:TAG; the tag is the version by default")
		push          = flag.Bool("push", false, "image: push it, with Docker's stored credentials")
		helm          = flag.String("helm", "helm", "dist: the helm program")
	)
	flag.Parse()
	scratch, err := os.MkdirTemp("", "offramp-release-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	r := release{checkout: *checkout, scratch: scratch}
	if r.out, err = filepath.Abs(*out); err != nil {
		return err
	}
	if err := os.MkdirAll(r.out, 0o750); err != nil {
		return err
	}
	switch strings.Join(flag.Args(), " ") {
	case "image":
		return r.image(ctx, *reference, strings.Split(*architectures, ","), *push)
	case "dist":
		return r.dist(ctx, *helm)
	}
	return errors.New("give the flags, and then image or dist")
}

type release struct{ checkout, out, scratch string }
