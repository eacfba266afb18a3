package settings

import (
	"os"
	"regexp"
	"testing"
)

func reference(t *testing.T) string {
	page, err := os.ReadFile("../../docs/reference.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestTheReferencesExampleIsValid(t *testing.T) {
	example := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(reference(t))
	if example == nil {
		t.Fatal("docs/reference.md has no example")
	}
	s, err := Parse([]byte(example[1]))
	if err == nil {
		err = complete(s).Validate()
	}
	if err != nil {
		t.Error(err)
	}
}
