// Package scenarios holds the built-in scenario files.
package scenarios

import "embed"

// Files has one NAME.yaml for each scenario.
//
//go:embed *.yaml
var Files embed.FS
