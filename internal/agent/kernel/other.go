//go:build !linux

package kernel

import (
	"errors"

	"github.com/offramp-dev/offramp/internal/agent/witness"
)

var errNeedsLinux = errors.New("watching traffic needs Linux")

// Sweep has nothing to remove.
func (*Tables) Sweep() error { return errNeedsLinux }

// Count is part of witness.Source.
func (*Tables) Count(witness.Flow) (witness.Counter, error) { return nil, errNeedsLinux }

// Census is part of witness.Source.
func (*Tables) Census([]witness.Flow) ([]witness.Census, error) { return nil, errNeedsLinux }
