package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/offramp-dev/offramp/internal/settings/input"
)

var (
	separator  = regexp.MustCompile(`(?m)^(?:---|\.\.\.)[ \t]*(?:#.*)?\r?$`)
	helmNotes  = regexp.MustCompile(`(?m)^NOTES:\r?$`)
	objectLine = regexp.MustCompile(`(?m)^ {0,4}["']?(?:apiVersion|kind)["']?:|^\s*\{`)
	jsonStart  = regexp.MustCompile(`^\s*(?:\[\s*)?\{\s*"`)
	faultLine  = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
)

func lines(text []byte) int { return bytes.Count(text, []byte("\n")) }

// jsonDocuments returns nothing for text that is not a stream of JSON.
func jsonDocuments(text []byte) (documents []Object, err error) {
	if !jsonStart.Match(text) || separator.Match(text) {
		return nil, nil
	}
	for decoder, line, counted := json.NewDecoder(bytes.NewReader(text)), 1, 0; ; {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			// It may be YAML's looser form, with a comment or a last comma.
			if loose, looseErr := yamlDocuments(text); looseErr == nil {
				return loose, nil
			}
			at := len(bytes.TrimSpace(text))
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
				at = min(int(syntax.Offset), len(text))
			}
			return nil, fmt.Errorf("line %d: %w", 1+lines(text[:at]), err)
		}
		start := int(decoder.InputOffset()) - len(raw)
		line, counted = line+lines(text[counted:start]), start
		documents = append(documents, Object{line: line, json: raw})
	}
}

// yamlDocuments splits the text itself, because what Helm prints before and after the manifests need not be YAML.
func yamlDocuments(text []byte) (documents []Object, err error) {
	if notes := helmNotes.FindIndex(text); notes != nil && bytes.Contains(text[:notes[0]], []byte("# Source: ")) {
		text = text[:notes[0]]
	}
	// Aliases may make the whole this much larger, and no more.
	budget := 4*len(text) + 1<<20
	ends, start, line := append(separator.FindAllIndex(text, -1), []int{len(text), len(text)}), 0, 0
	for i, end := range ends {
		part := text[start:end[0]]
		if leading := i == 0 && len(ends) > 1 && !objectLine.Match(part); !leading {
			if documents, err = appendYAML(documents, part, line, &budget); err != nil {
				return nil, err
			}
		}
		start, line = end[1], line+lines(part)
	}
	return documents, nil
}

func appendYAML(documents []Object, part []byte, linesBefore int, budget *int) ([]Object, error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(part)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, syntaxFault(part, linesBefore, err)
		}
		root := document.Content[0]
		w := jsonWriter{budget: budget}
		if err := w.value(root, 0); err != nil {
			return nil, fmt.Errorf("line %d: %w", linesBefore+cmp.Or(w.faultAt, root).Line, err)
		}
		documents = append(documents, Object{line: linesBefore + root.Line, json: w.out.Bytes(), node: root})
	}
}

func syntaxFault(part []byte, linesBefore int, err error) error {
	if line, cause := input.PasteFault(part); line > 0 {
		return fmt.Errorf("line %d: %s", linesBefore+line, cause)
	}
	line, cause := 1, err.Error()
	if match := faultLine.FindStringSubmatch(cause); match != nil {
		line, _ = strconv.Atoi(cmp.Or(match[1], "1"))
		cause = cause[len(match[0]):]
	}
	if bytes.Contains(part, []byte("\n\t")) {
		cause += "; indent with spaces, not tabs"
	}
	if bytes.Contains(part, []byte("{{")) {
		cause += "; if this is a chart's template, give what helm template prints"
	}
	return fmt.Errorf("line %d: %s", linesBefore+line, cause)
}
