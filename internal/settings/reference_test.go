package settings

import (
	"os"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
)

func reference(t *testing.T) string {
	page, err := os.ReadFile("../../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

// A default is in backticks. Plain words stand for a setting that starts out empty.
var referenceRow = regexp.MustCompile("(?m)^\\| `([a-zA-Z.]+)` \\| (?:`([^`]+)` \\|)?")

func TestTheReferenceHasEverySettingAndItsDefault(t *testing.T) {
	var documented Settings
	unlisted := leaves(&documented)
	for _, row := range referenceRow.FindAllStringSubmatch(reference(t), -1) {
		name, value := row[1], row[2]
		field, ok := unlisted[name]
		if !ok {
			t.Errorf("docs/settings.md lists %s twice, or it is no setting", name)
			continue
		}
		delete(unlisted, name)
		if value != "" {
			var document yaml.Node
			if err := yaml.Unmarshal([]byte(value), &document); err != nil {
				t.Fatal(err)
			}
			if err := decode(document.Content[0], field, name); err != nil {
				t.Error(err)
			}
		}
	}
	for name := range unlisted {
		t.Errorf("docs/settings.md has no row for %s", name)
	}
	if diff := cmp.Diff(Default(), documented); diff != "" {
		t.Errorf("the defaults differ (-code +docs/settings.md):\n%s", diff)
	}
}

func TestTheReferencesExampleIsValid(t *testing.T) {
	example := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(reference(t))
	if example == nil {
		t.Fatal("docs/settings.md has no example")
	}
	s, err := Parse([]byte(example[1]))
	if err == nil {
		err = complete(s).Validate()
	}
	if err != nil {
		t.Error(err)
	}
}
