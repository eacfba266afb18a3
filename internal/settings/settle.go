package settings

import (
	"fmt"
	"strings"
	"time"
)

// Override applies the value of --settle: "2s" for every kind, or "nlb=60s,clb=5s".
func (s *Settle) Override(value string) error {
	for part := range strings.SplitSeq(value, ",") {
		kind, text, named := strings.Cut(part, "=")
		if !named {
			text = part
		}
		duration, err := time.ParseDuration(strings.TrimSpace(text))
		if err != nil || duration < 0 {
			return fmt.Errorf("--settle cannot be %q; write a duration such as 30s, or one per kind such as nlb=60s,clb=5s", value)
		}
		switch kind = strings.ToLower(strings.TrimSpace(kind)); {
		case !named:
			*s = Settle{CLB: duration, NLB: duration, ALB: duration}
		case kind == "clb":
			s.CLB = duration
		case kind == "nlb":
			s.NLB = duration
		case kind == "alb":
			s.ALB = duration
		default:
			return fmt.Errorf("--settle names the kind %q; use clb, nlb or alb", kind)
		}
	}
	return nil
}
