package certs

import (
	"bytes"
	"crypto/x509"
	"math/rand/v2"
	"testing"
	"time"
)

func TestACertificateIsValidForTheServiceUntilItsAuthorityEnds(t *testing.T) {
	const lifetime, name = 300 * time.Hour, "offramp.system.svc"
	now := time.Now()
	made, err := newAuthority(now, lifetime)
	if err != nil {
		t.Fatal(err)
	}
	ca, err := parseAuthority(made.certPEM, made.keyPEM)
	if err != nil {
		t.Fatal(err)
	}
	signed, err := ca.sign(name)
	if err != nil {
		t.Fatal(err)
	}
	leaf, err := x509.ParseCertificate(signed.Certificate[0])
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(union([]byte("not PEM\n"), ca.certPEM))
	for _, at := range []time.Duration{-time.Minute, lifetime - time.Minute} {
		if _, err := leaf.Verify(x509.VerifyOptions{DNSName: name, Roots: roots, CurrentTime: now.Add(at)}); err != nil {
			t.Errorf("at %s: %v", at, err)
		}
	}
	if !ca.usable(now.Add(199*time.Hour), lifetime) || ca.usable(now.Add(201*time.Hour), lifetime) {
		t.Error("the authority is not replaced when a third of its life is left")
	}
}

// Replicas poll in any order and restart at any time, while the authority is replaced at any time.
func TestEveryCertificateInUseIsAlwaysTrusted(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // seeded on purpose
		now, current, bundles, replicas := time.Now(), encode([]byte{0}), make([][]byte, 2), make([]rotation, 3)
		retired := false
		for round := range 60 {
			if round < 40 && random.IntN(8) == 0 {
				current = encode([]byte{byte(round + 1)})
			}
			if round < 40 && random.IntN(8) == 0 {
				replicas[random.IntN(len(replicas))] = rotation{}
			}
			for _, i := range random.Perm(len(replicas)) {
				now = now.Add(pollInterval / time.Duration(len(replicas)))
				var m move
				replicas[i], m = replicas[i].next(current, bundles, now)
				// The second write may fail.
				copy(bundles[:1+random.IntN(2)], m.bundles)
				retired = retired || m.retires
				for _, r := range replicas {
					if !bytes.Contains(bundles[0], r.serving) || !bytes.Contains(bundles[1], r.serving) {
						t.Fatalf("seed %d, round %d: a replica serves from an authority that is not trusted", seed, round)
					}
				}
			}
		}
		for _, r := range replicas {
			if !bytes.Equal(r.serving, current) || !bytes.Equal(bundles[0], current) || !bytes.Equal(bundles[1], current) {
				t.Fatalf("seed %d: the rotation does not end", seed)
			}
		}
		if seed == 0 && !retired {
			t.Error("no authority was retired")
		}
	}
}
