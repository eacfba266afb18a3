// Command mutants removes each guard in turn, and fails if no test notices. Run it in the checkout's root, with no
// argument or with part of the guards' names. It changes no file: go test gets the change as an overlay.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// guard is a piece of code that keeps offramp from doing harm, and what takes its place.
type guard struct{ name, file, code, without string }

// testedGuard is a guard, and the package whose tests must notice that it is gone.
type testedGuard struct {
	tests string
	guard
}

const coreTests = "./internal/core"

func allGuards() (all []testedGuard) {
	for _, g := range guards {
		all = append(all, testedGuard{coreTests, g})
	}
	return append(all, staleGuards...)
}

var failedTest = regexp.MustCompile(`--- FAIL: (\w+)`)

func main() {
	var faults error
	for _, g := range allGuards() {
		if !strings.Contains(g.name, strings.Join(os.Args[1:], " ")) {
			continue
		}
		test, err := g.noticedBy(context.Background())
		if err != nil {
			test, faults = "NONE", errors.Join(faults, fmt.Errorf("%s: %w", g.name, err))
		}
		fmt.Printf("%-70s %s\n", g.name, test)
	}
	if faults != nil {
		fmt.Fprintln(os.Stderr, faults)
		os.Exit(1)
	}
}

// mutate returns the guard's file without it.
func (g guard) mutate(root string) ([]byte, error) {
	source, err := os.ReadFile(filepath.Join(root, g.file)) //nolint:gosec // a file of the checkout
	if err != nil {
		return nil, err
	}
	if n := bytes.Count(source, []byte(g.code)); n != 1 {
		return nil, fmt.Errorf("%s has %q %d times; bring the guard's line in tools/mutants up to date", g.file, g.code, n)
	}
	return bytes.Replace(source, []byte(g.code), []byte(g.without), 1), nil
}

// noticedBy names the first test that fails without the guard. Code that does not compile proves nothing.
func (g testedGuard) noticedBy(ctx context.Context) (string, error) {
	dir, err := os.MkdirTemp("", "offramp-mutant-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	mutant, overlay := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json")
	source, mutateErr := g.mutate(".")
	replace, jsonErr := json.Marshal(struct{ Replace map[string]string }{map[string]string{g.file: mutant}})
	if err := errors.Join(mutateErr, jsonErr, os.WriteFile(mutant, source, 0o600), os.WriteFile(overlay, replace, 0o600)); err != nil {
		return "", err
	}
	output, err := exec.CommandContext(ctx, "go", "test", "-vet=off", "-failfast", "-overlay", overlay, g.tests).CombinedOutput() //nolint:gosec // our own file
	if match := failedTest.FindSubmatch(output); match != nil {
		return string(match[1]), nil
	}
	if err != nil {
		return "", fmt.Errorf("go test: %w\n%s", err, output)
	}
	return "", errors.New("every test passes without it")
}
