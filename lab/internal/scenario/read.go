package scenario

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/offramp-dev/offramp/internal/settings/input"
	"github.com/offramp-dev/offramp/lab/scenarios"
)

const maxFileBytes = 256 << 10

// All returns the built-in scenarios, by name.
func All() ([]Scenario, error) {
	names, err := fs.Glob(scenarios.Files, "*.yaml")
	if err != nil {
		return nil, err
	}
	all := make([]Scenario, len(names))
	for i, name := range names {
		if all[i], err = Load(strings.TrimSuffix(name, ".yaml")); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Load returns the built-in scenario of that name, or else the one in that file.
func Load(nameOrPath string) (Scenario, error) {
	data, err := scenarios.Files.ReadFile(nameOrPath + ".yaml")
	if err != nil {
		if data, err = readLimited(nameOrPath); err != nil {
			return Scenario{}, err
		}
	}
	s, err := Parse(data)
	if err != nil {
		return Scenario{}, fmt.Errorf("%s: %w", nameOrPath, err)
	}
	s.Name = strings.TrimSuffix(filepath.Base(nameOrPath), filepath.Ext(nameOrPath))
	return s, nil
}

func readLimited(path string) ([]byte, error) {
	file, err := os.Open(path) //nolint:gosec // the user names the file
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf(`there is no scenario or file called %q; "go run ./lab list" shows the scenarios`, path)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; name a scenario file that you can read", err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("%w; name a scenario file", err)
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than %d KiB; name a scenario file", path, maxFileBytes>>10)
	}
	return data, nil
}

// Parse reads and checks one scenario.
func Parse(data []byte) (Scenario, error) {
	root, err := input.OnlyDocument(data)
	if err != nil {
		return Scenario{}, err
	}
	if root == nil {
		return Scenario{}, errors.New("the file is empty; docs/development.md shows what a scenario holds")
	}
	s := Bare()
	if err := decodeStrictly(root, &s); err != nil {
		return Scenario{}, err
	}
	s.fillDefaults()
	return s, s.validate()
}
