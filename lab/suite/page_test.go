package suite_test

import (
	"flag"
	"testing"

	"github.com/offramp-dev/offramp/internal/browser"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

var screenshot = flag.String("screenshot", "", "also save a picture of the status page at this absolute path")

// The page's other tests have made-up data. This one's picture is the README's.
func TestThePageFollowsARealRun(t *testing.T) {
	t.Parallel()
	chromium := browser.Start(t)
	p := start(t, parse(t, `
nodes: 4
ingress: {balancer: nlb, policy: Cluster, replicas: 2, internal: clb}
cloud: {deregistrationDelay: 40s, networkLag: 9s}
offramp: {agent: true, settings: {settle: {nlb: 10s}}}`), stage.WithOfframp)
	steps(t, p, `[{rollout: ingress}, {expect: {departures: [{kind: Pod, phase: Done, count: 2}]}}]`)
	page := chromium.Open(t, p.Offramp.URL(), 1200, 600)
	page.Type("#subject", "node-4\r")
	page.Shows("#forecast", "Clean", "waits for the NLB of ingress/ingress")
	page.Shows("#history", "ingress/deployment/ingress", "2 pods")
	steps(t, p, `[{drain: node-4, interruptAfter: 12s}]`)
	page.Shows("#summary", "1 held")
	if page.Shows("#departures", "Done in"); *screenshot != "" {
		page.Save(*screenshot)
	}
	page.Shows("#departures", "Safe to terminate")
	page.Shows("#history", "2 in all: 2 clean.")

	p.Traffic.Stop()
	steps(t, p, `[{aws: denies-writes}, {kubectl: cordon node-3}]`)
	page.Shows("#warning", "IAM denied")
	steps(t, p, `[{aws: errors}]`)
	page.Shows("#warning", "AWS cannot be read")
}
