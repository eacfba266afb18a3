package doctor

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/status/view"
)

// nginxKeepAliveTime is nginx's default. ingress-nginx has no option for it, so it takes a snippet.
const nginxKeepAliveTime = time.Hour

var (
	keepAliveDirective = regexp.MustCompile(`(?m)(^[^#\n]*?)\bkeepalive_time\s+["']?([^;"']+)["']?\s*;`)
	nginxTimePart      = regexp.MustCompile(`(\d+)(ms|[smhdw]?)`)
	nginxUnits         = map[string]time.Duration{
		"ms": time.Millisecond, "": time.Second, "s": time.Second, "m": time.Minute, "h": time.Hour,
		"d": 24 * time.Hour, "w": 7 * 24 * time.Hour,
	}
)

// keepAliveTime is about Cluster, where the pod outlives the node that a connection goes through.
func (e *exam) keepAliveTime(f front, w *backend) {
	options := w.options
	if options == nil || f.draining == 0 || f.speaksHTTP() || f.byAddress || f.local() ||
		options.Data["keep-alive"] == "0" {
		return
	}
	// The innermost context counts.
	key, longest := "http-snippet", nginxKeepAliveTime
	for _, snippet := range []string{"http-snippet", "server-snippet", "location-snippet"} {
		if match := keepAliveDirective.FindStringSubmatch(options.Data[snippet]); match != nil {
			key, longest = snippet, nginxTime(match[2])
		}
	}
	if longest <= f.draining {
		return
	}
	// That leaves time for the balancer's lag, and for the request after which nginx closes.
	directive := fmt.Sprintf("keepalive_time %ds;", seconds(f.draining/3))
	snippet := keepAliveDirective.ReplaceAllString(options.Data[key], "${1}"+directive)
	if snippet == options.Data[key] {
		snippet = strings.TrimSpace(snippet + "\n" + directive)
	}
	e.report("keepalive-time-outlives-drain", view.Warning, w.ref().String(),
		fmt.Sprintf("nginx keeps a busy connection for up to %d s, and the %s of %s drains for %d s. "+
			"Under the policy Cluster, such a connection through a node that leaves is cut, whatever offramp waits for.",
			seconds(longest), f.kind, f.service.Name, seconds(f.draining)),
		w.helm(setOption(options, key, snippet), fmt.Sprintf("%s in controller.config.%s", directive, key)))
}

// nginxTime reads one such as "1h 30m".
func nginxTime(text string) (total time.Duration) {
	for _, part := range nginxTimePart.FindAllStringSubmatch(text, -1) {
		n, _ := strconv.ParseInt(part[1], 10, 32)
		total += time.Duration(n) * nginxUnits[part[2]]
	}
	return total
}

// speaksHTTP reports whether the balancer ends the clients' connections, and has its own to the targets.
func (f front) speaksHTTP() bool {
	return f.kind == v1alpha1.KindALB ||
		f.kind == v1alpha1.KindCLB && strings.HasPrefix(strings.ToLower(f.annotation("backend-protocol")), "http")
}
