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

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/offramp-dev/offramp/internal/settings/input"
)

var (
	separator  = regexp.MustCompile(`(?m)^(?:---|\.\.\.)[ \t]*(?:#.*)?$`)
	helmNotes  = regexp.MustCompile(`(?m)^NOTES:$`)
	lineBreak  = regexp.MustCompile(`\r\n?`)
	objectLine = regexp.MustCompile(`(?m)^ {0,4}["']?(?:apiVersion|kind)["']?:|^\s*\{`)
	keyLine    = regexp.MustCompile(`(?m)^( *)["']?(\w+)["']?:(?:\s|$)`)
	comment    = regexp.MustCompile(`#.*`)
	yamlFault  = regexp.MustCompile(`^(?:error converting YAML to JSON: )?(?:yaml: )?(?:line (\d+): )?`)
)

func lines(text []byte) int { return bytes.Count(text, []byte("\n")) }

// documents splits the text itself, because what Helm prints before and after the manifests need not be YAML.
func documents(text []byte) (found []Object, err error) {
	text = lineBreak.ReplaceAllLiteral(text, []byte("\n"))
	if notes := helmNotes.FindIndex(text); notes != nil && bytes.Contains(text[:notes[0]], []byte("# Source: ")) {
		text = text[:notes[0]]
	}
	ends, start, line := append(separator.FindAllIndex(text, -1), []int{len(text), len(text)}), 0, 0
	for i, end := range ends {
		part := text[start:end[0]]
		if preamble := i == 0 && len(ends) > 1 && !objectLine.Match(part); !preamble {
			if found, err = appendDocuments(found, part, line); err != nil {
				return nil, err
			}
		}
		start, line = end[1], line+lines(part)
	}
	return found, nil
}

// appendDocuments reads one YAML document, or a stream of JSON, as kubectl does.
func appendDocuments(found []Object, part []byte, linesBefore int) ([]Object, error) {
	const sniffed = 4096
	first := linesBefore + 1 + lines(part) - lines(bytes.TrimLeft(part, " \t\n"))
	for decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(part), sniffed); ; {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return found, joinFault(part, linesBefore)
		} else if err != nil {
			return nil, syntaxFault(part, linesBefore, err)
		}
		found = append(found, Object{line: first, json: raw})
	}
}

// joinFault finds two YAML manifests in one document, of which the parser would keep only the last.
func joinFault(part []byte, linesBefore int) error {
	first := keyLine.FindSubmatchIndex(part)
	if first == nil || bytes.ContainsAny(comment.ReplaceAll(part[:first[0]], nil), "[{-") {
		return nil
	}
	indent, seen, line := part[first[2]:first[3]], map[string]bool{}, linesBefore
	for text := range bytes.Lines(part) {
		line++
		match := keyLine.FindSubmatch(text)
		if match == nil || !bytes.Equal(match[1], indent) {
			continue
		}
		if key := string(match[2]); key == "apiVersion" || key == "kind" {
			if seen[key] {
				return fmt.Errorf("line %d: a second manifest begins with no --- before it; put that line between the two", line)
			}
			seen[key] = true
		}
	}
	return nil
}

func syntaxFault(part []byte, linesBefore int, err error) error {
	if line, cause := input.PasteFault(part); line > 0 {
		return fmt.Errorf("line %d: %s", linesBefore+line, cause)
	}
	if before, _, templated := bytes.Cut(part, []byte("{{")); templated {
		return fmt.Errorf("line %d: this is a template; give what helm template prints", linesBefore+1+lines(before))
	}
	match := yamlFault.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(cmp.Or(match[1], "1"))
	cause := err.Error()[len(match[0]):]
	if bytes.Contains(part, []byte("\n\t")) {
		cause += "; indent with spaces, not tabs"
	}
	return fmt.Errorf("line %d: %s", linesBefore+line, cause)
}
