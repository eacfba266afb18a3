package balancer

import (
	"testing"
	"time"
)

func TestOnlyALargeBalancerIsPaced(t *testing.T) {
	const idle = 30 * time.Second
	for _, test := range []struct {
		targets, departures int
		read, store         time.Duration
	}{
		{0, 0, idle, 0},
		{300, 0, idle, 0},
		{1000, 0, 100 * time.Second, 15 * time.Second},
		{1000, 1, idle, 15 * time.Second},
	} {
		if read, store := readInterval(idle, test.targets, test.departures), storeDelay(idle, test.targets); read != test.read || store != test.store {
			t.Errorf("%+v: read every %s, stored after %s", test, read, store)
		}
	}
}
