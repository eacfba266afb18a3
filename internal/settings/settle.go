package settings

import (
	"fmt"
	"strings"
	"time"
)

// Override applies the value of --settle: "2s" for every kind, "nlb=60s,clb=5s",
// or both, where the bare duration is for the kinds that are not named.
func (s *Settle) Override(value string) error {
	const others = ""
	kinds := map[string]*time.Duration{"clb": &s.CLB, "nlb": &s.NLB, "alb": &s.ALB}
	given := map[string]time.Duration{}
	for part := range strings.SplitSeq(value, ",") {
		kind, text, named := strings.Cut(part, "=")
		if !named {
			kind, text = others, part
		}
		kind = strings.ToLower(strings.TrimSpace(kind))
		duration, err := time.ParseDuration(strings.TrimSpace(text))
		switch _, twice := given[kind]; {
		case err != nil || duration < 0:
			return fmt.Errorf(
				"--settle cannot be %q; write a duration such as 30s, or one per kind such as nlb=60s,clb=5s", value)
		case named && kinds[kind] == nil:
			return fmt.Errorf("--settle names the kind %q; use clb, nlb or alb", kind)
		case twice:
			return fmt.Errorf("--settle cannot be %q; give each kind one duration", value)
		}
		given[kind] = duration
	}
	for kind, settle := range kinds {
		if duration, ok := given[kind]; ok {
			*settle = duration
		} else if duration, ok := given[others]; ok {
			*settle = duration
		}
	}
	return nil
}
