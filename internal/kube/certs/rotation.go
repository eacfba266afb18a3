package certs

import (
	"bytes"
	"encoding/pem"
	"slices"
	"time"
)

const (
	// propagation is how long every API server gets to learn of a new authority before it is used.
	propagation = 3 * time.Second
	// overlap is how long the old one stays trusted. Every replica has switched long before.
	overlap = 30 * time.Second
)

// rotation is how far one replica has come. Authorities are PEM certificates.
type rotation struct {
	// serving signed the certificate in use. It is nil before the first.
	serving []byte
	// trusted has been in every bundle since trustedSince.
	trusted      []byte
	trustedSince time.Time
}

// move is what a replica does next.
type move struct {
	// bundles are to replace those that were read, in the same order.
	bundles [][]byte
	// serve is set if the replica is to start using the current authority.
	serve bool
	// retires is set if the new bundles drop an earlier authority.
	retires bool
}

// next adds the current authority to every bundle, then serves from it, and only then drops the others.
func (r rotation) next(current []byte, bundles [][]byte, now time.Time) (rotation, move) {
	everywhere := !slices.ContainsFunc(bundles, func(bundle []byte) bool { return !bytes.Contains(bundle, current) })
	switch {
	case !everywhere:
		r.trusted = nil
	case !bytes.Equal(r.trusted, current):
		r.trusted, r.trustedSince = current, now
	}
	trustedFor := func(d time.Duration) bool { return everywhere && now.Sub(r.trustedSince) >= d }

	var m move
	if !bytes.Equal(r.serving, current) && (trustedFor(propagation) || everywhere && r.serving == nil) {
		r.serving, m.serve = current, true
	}
	for _, bundle := range bundles {
		wanted := current
		if !trustedFor(overlap) {
			wanted = union(bundle, r.serving, current)
		}
		m.retires = m.retires || trustedFor(overlap) && !bytes.Equal(bundle, wanted)
		m.bundles = append(m.bundles, wanted)
	}
	return r, m
}

// union leaves out whatever is not a certificate.
func union(bundles ...[]byte) (all []byte) {
	for _, rest := range bundles {
		for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
			if one := encode(block.Bytes); block.Type == "CERTIFICATE" && !bytes.Contains(all, one) {
				all = append(all, one...)
			}
		}
	}
	return all
}
