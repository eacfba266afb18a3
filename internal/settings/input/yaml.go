package input

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// OnlyDocument returns the root of a YAML file, or nil if it is empty.
// It tolerates the empty documents that a stray "---" makes.
func OnlyDocument(text []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxFault(text, err)
		case IsNull(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document begins; merge the two into one", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

// IsNull reports whether a value is left out, or written as null.
func IsNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func syntaxFault(text []byte, err error) error {
	if line, cause := PasteFault(text); line > 0 {
		return fmt.Errorf("line %d: %s", line, cause)
	}
	return fmt.Errorf("%s; write UTF-8 YAML, indented with spaces", strings.TrimPrefix(err.Error(), "yaml: "))
}

// PasteFault looks for what pasting leaves in YAML, which the parser's own error does not name.
// line is 0 if it finds nothing.
func PasteFault(text []byte) (line int, cause string) {
	for i, whole := range strings.Split(string(text), "\n") {
		switch code, _, _ := strings.Cut(whole, "#"); {
		case strings.HasPrefix(code, "```"):
			return i + 1, "a Markdown fence is not YAML; remove the lines with backticks"
		case strings.ContainsRune(code, '\u00a0'):
			return i + 1, "a no-break space is not a space in YAML; type an ordinary one"
		}
	}
	return 0, ""
}
