package settings

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/offramp-dev/offramp/internal/settings/input"
)

const maxFileBytes = 256 << 10

var leadingZero = regexp.MustCompile(`^[-+]?0[0-9_]`)

// Load returns the defaults, overlaid with the file at path.
func Load(path string) (Settings, error) {
	data, err := readLimited(path)
	if err != nil {
		return Settings{}, err
	}
	s, err := Parse(data)
	if err != nil {
		return Settings{}, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func readLimited(path string) ([]byte, error) {
	file, err := os.Open(path) //nolint:gosec // the operator names the file
	if err != nil {
		return nil, unreadable(path, err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, unreadable(path, err)
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than %d KiB; point --config at a settings file", path, maxFileBytes>>10)
	}
	return data, nil
}

func unreadable(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read %s (%w); point --config at a settings file", path, err)
}

// Parse returns the defaults, overlaid with one YAML or JSON document.
func Parse(data []byte) (Settings, error) {
	s := Default()
	root, err := input.OnlyDocument(data)
	if err != nil || root == nil {
		return s, err
	}
	if err := checkVersion(root); err != nil {
		return Settings{}, err
	}
	if err := decode(root, reflect.ValueOf(&s).Elem(), ""); err != nil {
		return Settings{}, err
	}
	return s, nil
}

// checkVersion comes first, so that a file of another version is not blamed for its fields.
func checkVersion(root *yaml.Node) error {
	for i := 0; root.Kind == yaml.MappingNode && i < len(root.Content); i += 2 {
		key, value := root.Content[i], root.Content[i+1]
		if key.Value == "apiVersion" && value.Value != APIVersion || key.Value == "kind" && value.Value != Kind {
			return fmt.Errorf("line %d: %s cannot be %.60q; write apiVersion: %s and kind: %s",
				key.Line, key.Value, value.Value, APIVersion, Kind)
		}
	}
	return nil
}

// decode walks the groups itself, and leaves only the values to the library,
// because the library's errors name Go types instead of settings.
func decode(node *yaml.Node, into reflect.Value, path string) error {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if input.IsNull(node) {
		return nil
	}
	if labels, ok := reflect.TypeAssert[*map[string]string](into.Addr()); ok && node.Kind == yaml.MappingNode {
		return decodeLabels(node, labels, path)
	}
	if into.Kind() == reflect.Struct {
		return decodeGroup(node, into, path)
	}
	return decodeValue(node, into, path)
}

func decodeValue(node *yaml.Node, into reflect.Value, path string) error {
	// The library would read 010 as 8, and cut 2.5 down to 2.
	if (into.Kind() == reflect.Int || into.Kind() == reflect.Float64) && leadingZero.MatchString(node.Value) {
		return fmt.Errorf("line %d: %s cannot be %s; write the number without a leading zero",
			node.Line, path, describe(node))
	}
	var number float64
	fraction := into.Kind() == reflect.Int && node.Decode(&number) == nil && number != math.Trunc(number)
	if fraction || node.Decode(into.Addr().Interface()) != nil {
		return fmt.Errorf("line %d: %s cannot be %s; write %s", node.Line, path, describe(node), expected(into.Type()))
	}
	return nil
}

func decodeLabels(node *yaml.Node, into *map[string]string, path string) error {
	labels := map[string]string{}
	for i := 0; i < len(node.Content); i += 2 {
		key := node.Content[i]
		fullName := fmt.Sprintf("%s[%.60q]", path, key.Value)
		if _, seen := labels[key.Value]; seen {
			return setTwice(key, fullName)
		}
		var value string
		if err := decode(node.Content[i+1], reflect.ValueOf(&value).Elem(), fullName); err != nil {
			return err
		}
		labels[key.Value] = value
	}
	*into = labels
	return nil
}

func decodeGroup(node *yaml.Node, into reflect.Value, path string) error {
	names := settingNames(into.Type())
	choices := strings.Join(names, ", ")
	if node.Kind != yaml.MappingNode {
		if path == "" {
			path = "the file"
		}
		return fmt.Errorf(`line %d: %s cannot be %s; write "name: value" lines, using %s`, node.Line, path,
			describe(node), choices)
	}
	seen := make([]bool, len(names))
	for i := 0; i < len(node.Content); i += 2 {
		key := node.Content[i]
		fullName := strings.TrimPrefix(path+"."+key.Value, ".")
		field := slices.Index(names, key.Value)
		// Messages and the reference write names with dots, which invites doing so here.
		if group, rest, dotted := strings.Cut(key.Value, "."); dotted && slices.Contains(names, group) {
			return fmt.Errorf("line %d: %.60q has a dot in it; write %.60q on an indented line under %q",
				key.Line, key.Value, rest+":", group+":")
		}
		if field < 0 {
			return fmt.Errorf("line %d: there is no setting %.60q; use one of %s", key.Line, fullName, choices)
		}
		if seen[field] {
			return setTwice(key, fullName)
		}
		seen[field] = true
		if err := decode(node.Content[i+1], into.Field(field), fullName); err != nil {
			return err
		}
	}
	return nil
}

func setTwice(key *yaml.Node, fullName string) error {
	return fmt.Errorf("line %d: %s is set twice; keep one", key.Line, fullName)
}

func settingNames(group reflect.Type) []string {
	var names []string
	for field := range group.Fields() {
		names = append(names, field.Tag.Get("yaml"))
	}
	return names
}

func describe(node *yaml.Node) string {
	if node.Kind == yaml.ScalarNode {
		return fmt.Sprintf("%.60q", node.Value)
	}
	if node.Kind == yaml.SequenceNode {
		return "a list"
	}
	return "a group of settings"
}

func expected(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[time.Duration]():
		return "a duration with a unit of s, m or h, such as 90s"
	case t.Kind() == reflect.Bool:
		return "true or false, without quotes"
	case t.Kind() == reflect.Int:
		return "a whole number, without quotes"
	case t.Kind() == reflect.Float64:
		return "a number, without quotes"
	case t.Kind() == reflect.Slice:
		return "a list, such as [a, b]"
	case t.Kind() == reflect.Map:
		return `"name: value" lines`
	}
	return "a single value"
}
