package settings

import (
	"testing"
	"time"
)

func TestOverrideGoesOverTheFileAndTheDefaults(t *testing.T) {
	seconds := func(clb, nlb, alb time.Duration) Settle {
		return Settle{CLB: clb * time.Second, NLB: nlb * time.Second, ALB: alb * time.Second, DNSTTL: time.Minute}
	}
	for flag, want := range map[string]Settle{
		"2s":                 seconds(2, 2, 2),
		"0":                  seconds(0, 0, 0),
		"nlb=60s":            seconds(7, 60, 30),
		"nlb=60s,clb=5s":     seconds(5, 60, 30),
		" ALB = 1m , clb=0s": seconds(0, 90, 60),
		"2s,nlb=60s":         seconds(2, 60, 2),
		"nlb=60s,2s":         seconds(2, 60, 2),
	} {
		s, err := Parse([]byte("settle: {clb: 7s, nlb: 90s}"))
		if err != nil {
			t.Fatal(err)
		}
		if err := s.Settle.Override(flag); err != nil || s.Settle != want {
			t.Errorf("%q: got %v and the error %v, want %v", flag, s.Settle, err, want)
		}
	}
}

func TestOverrideNamesTheFixAndChangesNothing(t *testing.T) {
	const example = "such as 30s"
	for flag, fix := range map[string]string{
		"": example, "60": example, "-1s": example, "nlb": example, "nlb=": example, "nlb=1s,": example, "nlb:1s": example,
		"nlb=1s,elb=1s": "clb, nlb or alb", "=1s": "clb, nlb or alb",
		"nlb=1s,NLB=2s": "one duration", "1s,2s": "one duration",
	} {
		t.Run(flag, func(t *testing.T) {
			settle := Default().Settle
			wantSentence(t, settle.Override(flag), "--settle", fix)
			if settle != Default().Settle {
				t.Errorf("it became %v", settle)
			}
		})
	}
}
