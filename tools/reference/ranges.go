package main

import (
	"os"

	"go.yaml.in/yaml/v3"

	"github.com/offramp-dev/offramp/internal/settings"
)

func writeRanges() error {
	const header = "# make generate writes this from internal/settings. templates/_checks.tpl holds the settings to it.\n"
	defaults := settings.Default()
	text, err := yaml.Marshal(defaults.Ranges())
	if err != nil {
		return err
	}
	return os.WriteFile("charts/offramp/ranges.yaml", append([]byte(header), text...), 0o644) //nolint:gosec // a part of the chart
}
