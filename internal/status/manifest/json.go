package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"strconv"

	"go.yaml.in/yaml/v3"
)

const deepestValue = 1000

// jsonWriter turns YAML into JSON as kubectl reads it. The library's own decoding would refuse
// the repeated keys that charts often render, and lose the lines.
type jsonWriter struct {
	out bytes.Buffer
	// budget is the bytes that may yet be written.
	budget  *int
	faultAt *yaml.Node
}

func (w *jsonWriter) value(node *yaml.Node, depth int) (err error) {
	if *w.budget -= 1 + len(node.Value); *w.budget < 0 || depth > deepestValue {
		return errors.New("its aliases or its nesting make the document too large")
	}
	switch node.Kind {
	case yaml.AliasNode:
		return w.value(node.Alias, depth+1)
	case yaml.SequenceNode:
		w.out.WriteByte('[')
		for i := 0; err == nil && i < len(node.Content); i++ {
			w.comma()
			err = w.value(node.Content[i], depth+1)
		}
		w.out.WriteByte(']')
	case yaml.MappingNode:
		w.out.WriteByte('{')
		err = w.fields(node, map[string]bool{}, depth)
		w.out.WriteByte('}')
	default:
		w.out.WriteString(scalar(node))
	}
	return err
}

// fields lets the last of a repeated key count, and an own key before a merged one.
func (w *jsonWriter) fields(node *yaml.Node, written map[string]bool, depth int) error {
	if *w.budget -= 1 + len(node.Content); *w.budget < 0 || depth > deepestValue {
		return w.value(node, depth)
	}
	var merged []*yaml.Node
	for i := len(node.Content) - 2; i >= 0; i -= 2 {
		switch key, value := node.Content[i], node.Content[i+1]; {
		case key.Kind == yaml.MappingNode:
			w.faultAt = key
			return errors.New("this is a template; give what helm template prints")
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case !written[key.Value]:
			written[key.Value] = true
			*w.budget -= len(key.Value)
			w.comma()
			w.out.WriteString(quoted(key.Value) + ":")
			if err := w.value(value, depth+1); err != nil {
				return err
			}
		}
	}
	for _, other := range merged {
		if other = cmp.Or(other.Alias, other); other.Kind == yaml.MappingNode {
			if err := w.fields(other, written, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *jsonWriter) comma() {
	if last := w.out.Bytes()[w.out.Len()-1]; last != '[' && last != '{' {
		w.out.WriteByte(',')
	}
}

func scalar(node *yaml.Node) string {
	var number float64
	var truth bool
	switch tag := node.ShortTag(); {
	case tag == "!!null":
		return "null"
	// Decoding into a bool also takes YAML 1.1's yes and off, as kubectl does.
	case node.Style == 0 && len(node.Value) <= len("false") && node.Decode(&truth) == nil:
		return strconv.FormatBool(truth)
	case (tag == "!!int" || tag == "!!float") && node.Decode(&number) == nil && !math.IsInf(number, 0) && !math.IsNaN(number):
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return quoted(node.Value)
}

func quoted(text string) string {
	raw, _ := json.Marshal(text)
	return string(raw)
}

// child returns the value of a key, or nil. In a list it looks at each item.
func child(node *yaml.Node, key string) *yaml.Node {
	for i := 0; node != nil && i < len(node.Content); i++ {
		if node.Kind == yaml.SequenceNode {
			if found := child(node.Content[i], key); found != nil {
				return found
			}
		} else if i%2 == 0 && node.Content[i].Value == key {
			return node.Content[i+1]
		}
	}
	return nil
}
