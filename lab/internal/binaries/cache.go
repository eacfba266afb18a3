// Package binaries finds or makes the programs that the lab runs. What it makes
// is cached outside the checkout and shared by concurrent labs.
package binaries

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

const modulePath = "github.com/offramp-dev/offramp"

// Progress is told, in a sentence, about work that takes a while.
type Progress func(sentence string)

// Checkout returns the root of the source tree: the one around the working
// directory, or else the one that the lab was built from.
func Checkout() (string, error) {
	workingDir, _ := os.Getwd()
	_, thisFile, _, _ := runtime.Caller(0)
	for _, dir := range []string{workingDir, filepath.Dir(thisFile)} {
		for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			goMod, _ := os.ReadFile(filepath.Join(dir, "go.mod")) //nolint:gosec // only the module's name is read
			if words := bytes.Fields(goMod); len(words) > 1 && string(words[1]) == modulePath {
				return dir, nil
			}
		}
	}
	return "", errors.New("the lab builds programs from offramp's source; run it inside a checkout")
}

func cachePath(name string) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("there is nowhere to cache binaries (%w); set XDG_CACHE_HOME", err)
	}
	root = filepath.Join(root, "offramp-lab")
	if err := os.MkdirAll(root, 0o750); err != nil {
		return "", fmt.Errorf("there is nowhere to cache binaries (%w); set XDG_CACHE_HOME", err)
	}
	return filepath.Join(root, name), nil
}

// withLock runs work while no other lab works on dir. The kernel frees the lock of a lab that dies.
func withLock(ctx context.Context, dir string, progress Progress, work func() error) error {
	file, err := os.OpenFile(dir+".lock", os.O_CREATE|os.O_RDWR, 0o600) //nolint:gosec // a path in our cache
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	const interval, patience = 100 * time.Millisecond, 100
	for tries := 0; ; tries++ {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return work()
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return fmt.Errorf("lock %s: %w", file.Name(), err)
		}
		if tries == patience {
			progress("Waiting for another lab, which is filling " + dir + ".")
		}
		if err := sandbox.Sleep(ctx, interval); err != nil {
			return err
		}
	}
}

// runTool runs a build or an install, and says every so often that it is still at work.
func runTool(ctx context.Context, progress Progress, doing string, env []string, program string, args ...string) error {
	box, err := sandbox.New()
	if err != nil {
		return err
	}
	defer box.Close()
	cmd := box.Command(ctx, program, args...)
	cmd.Env = append(append(os.Environ(), env...), "GOTMPDIR="+box.Path())
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	done := make(chan error, 1)
	go func() { done <- cmd.Run() }()

	for start := time.Now(); ; {
		select {
		case <-time.After(20 * time.Second):
			progress(fmt.Sprintf("Still %s, after %s.", doing, time.Since(start).Round(time.Second)))
		case err := <-done:
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if err != nil {
				return fmt.Errorf("%s: %w\n%s", doing, err, bytes.TrimSpace(output.Bytes()))
			}
			return nil
		}
	}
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
