package main

import "testing"

func TestEveryGuardIsStillInTheCode(t *testing.T) {
	for _, g := range allGuards() {
		if _, err := g.mutate("../.."); err != nil {
			t.Errorf("%s: %v", g.name, err)
		}
	}
}
