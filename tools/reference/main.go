// Command reference rewrites the generated parts of the docs, and the chart's ranges, from the code. Run it in the checkout's root.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/offramp-dev/offramp/internal/status/metrics"
)

const (
	pagePath = "docs/reference.md"
	end      = "<!-- End of what make generate writes. -->\n"
)

func main() {
	if err := errors.Join(rewrite("settings", settingsTable), rewrite("routes", apiTables), rewrite("metrics", metricsTable), writeRanges()); err != nil {
		fmt.Fprintln(os.Stderr, "reference:", err)
		os.Exit(1)
	}
}

func rewrite(part string, generate func() (string, error)) error {
	begin := "<!-- make generate writes the " + part + ". -->\n"
	page, err := os.ReadFile(pagePath)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(page), begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return fmt.Errorf("%s lacks the lines %q and %q", pagePath, begin, end)
	}
	text, err := generate()
	if err != nil {
		return fmt.Errorf("%s: %w", pagePath, err)
	}
	return os.WriteFile(pagePath, []byte(before+begin+"\n"+text+"\n"+end+after), 0o644) //nolint:gosec // a page of the docs
}

// table takes the header as its first row.
func table(rows [][]string) string {
	var text strings.Builder
	for i, row := range rows {
		for _, cell := range row {
			text.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
		}
		if text.WriteString("|\n"); i == 0 {
			text.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
	return text.String()
}

func code(words ...string) string {
	if len(words) == 0 {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

func metricsTable() (string, error) {
	rows := [][]string{{"Metric", "Type", "Labels", "Meaning"}}
	for _, d := range metrics.New(nil).Descriptions {
		rows = append(rows, []string{code(d.Name), d.Type, code(d.Labels...), d.Help})
	}
	return table(rows), nil
}
