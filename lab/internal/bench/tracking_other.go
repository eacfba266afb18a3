//go:build !linux

package bench

import "errors"

func trackConnections() error { return errors.New("conntrack needs Linux") }
