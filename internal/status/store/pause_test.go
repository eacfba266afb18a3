package store_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/internal/status/store"
)

func TestAPauseIsReadAsPeopleTypeIt(t *testing.T) {
	for text, want := range map[string]time.Duration{"30m": 30 * time.Minute, " 1H 30m\n": 90 * time.Minute, "": time.Hour, "soon": time.Hour, "-1h": time.Hour, "0s": 0, "999h": 24 * time.Hour} {
		pause := store.Pause("offramp", 0)
		pause.CreationTimestamp, pause.Data["for"] = metav1.Now(), text
		if got := store.PauseEnd(pause).Sub(pause.CreationTimestamp.Time); got != want {
			t.Errorf("%q lasts %s", text, got)
		}
	}
}
