// Package manifest reads Kubernetes objects from files as people have them, and as Helm and kubectl print them.
package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/internal/settings/input"
)

// Object is one object, and where it was read.
type Object struct {
	metav1.TypeMeta
	file string
	// line is where its document begins.
	line int
	json []byte
}

// Place names the file, and the line at which the object's document begins.
func (o Object) Place() string { return fmt.Sprintf("%s: line %d", o.file, o.line) }

// Equal ignores where the two were read.
func (o Object) Equal(other Object) bool { return bytes.Equal(o.json, other.json) }

// Decode returns the object as a T. Its error names the file, the document and the field.
func Decode[T any](o Object) (T, error) {
	var into T
	err := json.Unmarshal(o.json, &into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		fix := ""
		if wrong.Type.Kind() == reflect.String {
			fix = "; put it in quotes"
		} else if wrong.Value == "string" {
			fix = "; a number or a switch takes no quotes"
		}
		return into, fmt.Errorf("%s: the %s from line %d: a %s in %s is of the wrong type%s",
			o.file, cmp.Or(o.Kind, "object"), o.line, wrong.Value, cmp.Or(wrong.Field, "the top"), fix)
	}
	if err != nil {
		return into, fmt.Errorf("%s: the %s from line %d: %w", o.file, o.Kind, o.line, err)
	}
	return into, nil
}

// Read takes files, folders and input.Stdin. Together they may have input.MaxBytes.
func Read(paths []string, stdin io.Reader) (objects []Object, err error) {
	size := 0
	for _, named := range paths {
		files, err := filesOf(named)
		if err != nil {
			return nil, err
		}
		before := len(objects)
		for _, file := range files {
			found, err := readFile(file, stdin, &size)
			if err != nil {
				return nil, err
			}
			objects = append(objects, found...)
		}
		// A helm template that failed prints nothing, and that must not pass for a clean bill.
		if len(objects) == before {
			return nil, fmt.Errorf("%s has no Kubernetes object; give manifests, such as what helm template prints",
				input.Name(named))
		}
	}
	return objects, nil
}

// readFile adds the file's length to size.
func readFile(file string, stdin io.Reader, size *int) ([]Object, error) {
	text, err := input.Read(file, stdin)
	if err != nil {
		return nil, err
	}
	if *size += len(text); *size > input.MaxBytes {
		return nil, errTooLarge
	}
	return parse(input.Name(file), text)
}

var errTooLarge = fmt.Errorf("the manifests are larger than %d MiB in all; give fewer", input.MaxBytes>>20)

// filesOf leaves out a folder's hidden entries, and whatever is neither YAML nor JSON.
func filesOf(path string) (files []string, err error) {
	if info, err := os.Stat(path); path == input.Stdin || err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // reading it names the fault
	}
	var size int64
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := err == nil && name != "." && strings.HasPrefix(entry.Name(), ".")
		switch {
		case err != nil:
			return fmt.Errorf("cannot read %s: %w", path, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			return nil
		}
		if info, err := os.Stat(filepath.Join(path, name)); err != nil || info.Mode().IsRegular() {
			if files = append(files, filepath.Join(path, name)); err == nil {
				size += info.Size()
			}
		}
		if size > input.MaxBytes {
			return errTooLarge
		}
		return nil
	})
	return files, err
}

func parse(file string, text []byte) ([]Object, error) {
	found, err := documents(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	var objects []Object
	for _, document := range found {
		document.file = file
		if objects, err = appendObjects(objects, document, 0); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// appendObjects opens lists, and leaves out what is no manifest, such as a chart's values.
func appendObjects(objects []Object, o Object, depth int) ([]Object, error) {
	const deepest = 4
	var head struct {
		metav1.TypeMeta
		Metadata json.RawMessage
		Items    []json.RawMessage
	}
	if json.Unmarshal(o.json, &head.Items) != nil {
		// A field of another type is some other kind's business.
		_ = json.Unmarshal(o.json, &head)
		// The API server's own lists do not repeat their items' kind.
		o.Kind, o.APIVersion = cmp.Or(head.Kind, o.Kind), cmp.Or(head.APIVersion, o.APIVersion)
		switch {
		case o.Kind == "" && head.APIVersion != "" && head.Metadata != nil:
			return nil, fmt.Errorf("%s: the manifest has no kind", o.Place())
		case o.Kind == "":
			return objects, nil
		case !strings.HasSuffix(o.Kind, "List"):
			return append(objects, o), nil
		}
	}
	if depth == deepest {
		return nil, fmt.Errorf("%s: line %d: lists are nested over %d deep", o.file, o.line, deepest)
	}
	for _, raw := range head.Items {
		item := o
		item.Kind, item.json = strings.TrimSuffix(o.Kind, "List"), raw
		var err error
		if objects, err = appendObjects(objects, item, depth+1); err != nil {
			return nil, err
		}
	}
	return objects, nil
}
