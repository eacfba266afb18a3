package input

import "strings"

// PasteFault looks for what pasting leaves in YAML, which the parser's own error does not name. line is 0 if it finds nothing.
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
