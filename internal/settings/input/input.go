// Package input reads a file that a person names, as text.
package input

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Stdin is the path that means standard input.
const Stdin = "-"

// MaxBytes is the most that a command reads.
const MaxBytes = 64 << 20

// Name is what a message calls a path.
func Name(path string) string {
	if path == Stdin {
		return "standard input"
	}
	return path
}

// Read returns UTF-8, whatever byte-order mark the file has. Its errors name the file.
func Read(path string, stdin io.Reader) ([]byte, error) {
	text, err := read(path, stdin)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", Name(path), err)
	}
	return text, nil
}

var errTooLarge = fmt.Errorf("it is larger than %d MiB", MaxBytes>>20)

func read(path string, from io.Reader) ([]byte, error) {
	if path != Stdin {
		file, err := os.Open(path) //nolint:gosec // the user names the file
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
		if info, err := file.Stat(); err == nil && info.Size() > MaxBytes {
			return nil, errTooLarge
		}
		from = file
	}
	raw, err := io.ReadAll(io.LimitReader(from, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(raw) > MaxBytes {
		return nil, errTooLarge
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	return text, err
}
