// Command dashboards writes the Grafana dashboards into the folder that it is given.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "dashboards takes one folder")
		os.Exit(2)
	}
	for _, b := range []board{traffic, health} {
		if err := write(os.Args[1], b); err != nil {
			fmt.Fprintf(os.Stderr, "dashboards: %s: %v\n", b.uid, err)
			os.Exit(1)
		}
	}
}

func write(folder string, b board) error {
	built, err := b.builder().Build()
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(built, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(folder, b.uid+".json"), append(text, '\n'), 0o644) //nolint:gosec // a source file
}
