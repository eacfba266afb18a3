package binaries

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// built remembers this process's builds, so that all its labs run the same binary.
var built sync.Map

// Offramp builds the checkout's offramp and returns its path. It has the race
// detector if the lab has.
func Offramp(ctx context.Context, progress Progress) (string, error) {
	return command(ctx, progress, "offramp")
}

// Agent is the same for offramp-agent.
func Agent(ctx context.Context, progress Progress) (string, error) {
	return command(ctx, progress, "offramp-agent")
}

func command(ctx context.Context, progress Progress, name string) (string, error) {
	if raceEnabled {
		return build(ctx, progress, name+"-race", "./cmd/"+name, "-race")
	}
	return build(ctx, progress, name, "./cmd/"+name)
}

// Toolbox builds the commands of simulated containers and returns their directory.
func Toolbox(ctx context.Context, progress Progress) (string, error) {
	path, err := build(ctx, progress, "toolbox", "./lab/internal/toolbox")
	if err != nil {
		return "", err
	}
	dir := filepath.Dir(path)
	for _, name := range []string{"wget", "timeout", "wait-shutdown"} {
		if err := os.Symlink(filepath.Base(path), filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
	}
	return dir, nil
}

// build leaves it to the go command to tell whether the cached binary is stale.
func build(ctx context.Context, progress Progress, name, mainPackage string, flags ...string) (string, error) {
	checkout, err := Checkout()
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(checkout))
	dir, err := cachePath(fmt.Sprintf("%s-%x", name, sum[:4]))
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, filepath.Base(mainPackage))
	if _, ok := built.Load(path); ok {
		return path, nil
	}
	return path, withLock(ctx, dir, progress, func() error {
		if _, ok := built.Load(path); ok {
			return nil
		}
		// Other labs may start the binary at any moment, so it is replaced in one
		// step. The link lets the go command see the last build and skip linking.
		next := path + ".next"
		_ = os.Remove(next)
		_ = os.Link(path, next)
		args := append(append([]string{"-C", checkout, "build", "-buildvcs=false", "-o", next}, flags...), mainPackage)
		if err := runTool(ctx, progress, "building "+mainPackage, nil, "go", args...); err != nil {
			return err
		}
		if err := os.Rename(next, path); err != nil {
			return err
		}
		built.Store(path, struct{}{})
		return nil
	})
}
