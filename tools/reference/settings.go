package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/offramp-dev/offramp/internal/settings"
)

// unsetMark, at the end of a field's comment, introduces the words for a default that is no value.
const unsetMark = " Default: "

// settingsTable has each field's comment, and its value in settings.Default.
func settingsTable() (string, error) {
	comments, err := fieldComments("internal/settings")
	rows := [][]string{{"Setting", "Default", "Meaning"}}
	var walk func(group reflect.Value, prefix string)
	walk = func(group reflect.Value, prefix string) {
		for field, value := range group.Fields() {
			name := prefix + field.Tag.Get("yaml")
			if value.Kind() == reflect.Struct {
				walk(value, name+".")
				continue
			}
			meaning, unset, _ := strings.Cut(comments[group.Type().Name()+"."+field.Name], unsetMark)
			if meaning == "" {
				err = cmp.Or(err, fmt.Errorf("the setting %s has no comment", name))
			}
			rows = append(rows, []string{code(name), cmp.Or(written(value), strings.TrimSuffix(unset, "."), "none"), meaning})
		}
	}
	walk(reflect.ValueOf(settings.Default()), "")
	return table(rows), err
}

// written is a value as in a settings file, and empty for no value.
func written(value reflect.Value) string {
	if d, ok := reflect.TypeAssert[time.Duration](value); ok {
		return code(strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String()))
	}
	if kind := value.Kind(); (kind == reflect.String || kind == reflect.Slice || kind == reflect.Map) && value.Len() == 0 {
		return ""
	}
	return code(fmt.Sprint(value))
}

// fieldComments is keyed by TYPE.FIELD.
func fieldComments(folder string) (map[string]string, error) {
	paths, err := filepath.Glob(filepath.Join(folder, "*.go"))
	if err != nil {
		return nil, err
	}
	comments := map[string]string{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for node := range ast.Preorder(file) {
			spec, _ := node.(*ast.TypeSpec)
			if spec == nil {
				continue
			}
			if group, ok := spec.Type.(*ast.StructType); ok {
				for _, field := range group.Fields.List {
					for _, name := range field.Names {
						comments[spec.Name.Name+"."+name.Name] = strings.Join(strings.Fields(field.Doc.Text()), " ")
					}
				}
			}
		}
	}
	return comments, nil
}
