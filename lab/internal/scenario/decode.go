package scenario

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/offramp-dev/offramp/internal/settings/input"
)

func decodeStrictly(root *yaml.Node, s *Scenario) error {
	return decode(root, reflect.ValueOf(s).Elem(), "the file")
}

// decode walks groups and lists itself, and leaves only the values to the
// library, whose own errors speak of Go types.
func decode(node *yaml.Node, into reflect.Value, name string) error {
	if node.Kind == yaml.AliasNode {
		// Steps nest, so an alias among them could contain itself.
		if into.Type() == reflect.TypeFor[Step]() || into.Type() == reflect.TypeFor[[]Step]() {
			return fmt.Errorf("line %d: a step cannot be an alias; write it out", node.Line)
		}
		node = node.Alias
	}
	if input.IsNull(node) {
		// Ignoring it could turn an expectation into one that cannot fail.
		return fmt.Errorf("line %d: %s has no value; give it one, or remove it", node.Line, name)
	}
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	switch target := into.Addr().Interface().(type) {
	case *yaml.Node:
		*target = *node
		return nil
	case *Range:
		return target.UnmarshalYAML(node)
	case *Step:
		target.Line = node.Line
	}
	switch {
	case into.Kind() == reflect.Struct:
		return decodeGroup(node, into, name)
	case into.Kind() == reflect.Slice && into.Type() != reflect.TypeFor[Words]():
		return decodeList(node, into, name)
	}
	// The library would cut 2.5 down to 2.
	fraction := into.Kind() == reflect.Int && node.ShortTag() == "!!float"
	if fraction || node.Decode(into.Addr().Interface()) != nil {
		return wrongForm(node, name, form(into.Type()))
	}
	return nil
}

func decodeList(node *yaml.Node, into reflect.Value, name string) error {
	if node.Kind != yaml.SequenceNode {
		return wrongForm(node, name, "a list")
	}
	into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		if err := decode(item, into.Index(i), "an item of "+name); err != nil {
			return err
		}
	}
	return nil
}

func decodeGroup(node *yaml.Node, into reflect.Value, name string) error {
	var keys []string
	for field := range into.Type().Fields() {
		keys = append(keys, field.Tag.Get("yaml"))
	}
	choices := strings.Join(slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return key == "-" }), ", ")
	if node.Kind != yaml.MappingNode {
		return wrongForm(node, name, `"name: value" lines, using `+choices)
	}
	seen := make([]bool, len(keys))
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		field := slices.Index(keys, key.Value)
		if field < 0 || key.Value == "-" {
			return fmt.Errorf("line %d: %s has no field %.40q; use one of %s", key.Line, name, key.Value, choices)
		}
		if seen[field] {
			return fmt.Errorf("line %d: %s is set twice; keep one", key.Line, key.Value)
		}
		seen[field] = true
		if err := decode(pair[1], into.Field(field), key.Value); err != nil {
			return err
		}
	}
	return nil
}

func wrongForm(node *yaml.Node, name, wanted string) error {
	if node.Kind == yaml.ScalarNode {
		return fmt.Errorf("line %d: %s cannot be %.40q; write %s", node.Line, name, node.Value, wanted)
	}
	return fmt.Errorf("line %d: %s has the wrong form; write %s", node.Line, name, wanted)
}

func form(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[time.Duration]():
		return "a duration with a unit, such as 10s"
	case t.Kind() == reflect.Bool:
		return "true or false, without quotes"
	case t.Kind() == reflect.Int:
		return "a whole number, without quotes"
	case t.Kind() == reflect.Map:
		return `"name: value" lines, each name once`
	}
	return "text"
}
