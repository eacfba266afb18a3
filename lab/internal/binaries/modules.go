package binaries

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Controller is someone else's program, and the folder of its CRDs.
type Controller struct{ Program, Definitions string }

// controllerSource says how a module under tools builds a Controller.
type controllerSource struct {
	title, tool, cache, program string
	module, mainPackage         string
	// definitions are patterns for the CRDs' files, within the module.
	definitions []string
}

func (s controllerSource) build(ctx context.Context, progress Progress) (Controller, error) {
	in := func(dir string) Controller {
		return Controller{Program: filepath.Join(dir, s.program), Definitions: filepath.Join(dir, "definitions")}
	}
	dir, err := fromModule(ctx, s.tool, s.cache, progress, func(tool, dir string) error {
		progress("Building " + s.title + " from Go modules, once. On 2 cores this takes many minutes.")
		if err := buildIn(ctx, progress, tool, s.mainPackage, in(dir).Program); err != nil {
			return err
		}
		return s.copyDefinitions(ctx, tool, in(dir).Definitions)
	})
	return in(dir), err
}

func (s controllerSource) copyDefinitions(ctx context.Context, tool, to string) error {
	list := exec.CommandContext(ctx, "go", "-C", tool, "list", "-m", "-f", "{{.Dir}}", s.module) //nolint:gosec // a folder of the checkout
	list.Env = append(os.Environ(), "GOWORK=off")
	root, err := list.Output()
	if err != nil {
		return fmt.Errorf("find the source of %s: %w", s.module, err)
	}
	errs := []error{os.Mkdir(to, 0o750)}
	for _, pattern := range s.definitions {
		files, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(root)), pattern))
		for _, file := range files {
			text, err := os.ReadFile(file)                                                              //nolint:gosec // a file of the module
			errs = append(errs, err, os.WriteFile(filepath.Join(to, filepath.Base(file)), text, 0o600)) //nolint:gosec // a path in our cache
		}
	}
	return errors.Join(errs...)
}

// fromModule fills a folder of the cache once for each state of a module under tools.
func fromModule(ctx context.Context, tool, name string, progress Progress, fill func(module, dir string) error) (string, error) {
	checkout, err := Checkout()
	if err != nil {
		return "", err
	}
	module, sum := filepath.Join(checkout, "tools", tool), sha256.New()
	sources, _ := filepath.Glob(filepath.Join(module, "*.go"))
	for _, file := range append(sources, filepath.Join(module, "go.mod")) {
		text, err := os.ReadFile(file) //nolint:gosec // a file of the checkout
		if err != nil {
			return "", err
		}
		sum.Write(text)
	}
	return once(ctx, fmt.Sprintf("%s-%x", name, sum.Sum(nil)[:4]), progress, func(dir string) error { return fill(module, dir) })
}

func buildIn(ctx context.Context, progress Progress, module, mainPackage, output string) error {
	return runTool(ctx, progress, "building "+filepath.Base(output), []string{"CGO_ENABLED=0", "GOWORK=off"}, "go", "-C", module,
		"build", "-buildvcs=false", "-ldflags", "-s -w", "-o", output, mainPackage)
}
