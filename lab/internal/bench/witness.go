package bench

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

// earlyDrain has AWS's and offramp's default times. The stand-in sends for 115 s after a deregistration.
const earlyDrain = `
ingress: {balancer: nlb, policy: %s, replicas: 2}
cloud: {deregistrationDelay: 300s, networkLag: 115s}
traffic: {noKeepAlive: true}
offramp: {agent: %t}
steps: [{drain: node-1}, {terminate: node-1}, {wait: 3s}]`

// witness measures how long a drain outlasts its node's last connection.
func (r *run) witness(ctx context.Context) error {
	var all errgroup.Group
	for _, shape := range []struct {
		name, policy string
		agent        bool
	}{{"Local, with no agent", "Local", false}, {"Local, with the agent", "Local", true}, {"Cluster, with the agent", "Cluster", true}} {
		all.Go(func() error {
			t, err := withOfframp(ctx, fmt.Sprintf(earlyDrain, shape.policy, shape.agent), 2*time.Second)
			if err == nil {
				value := fmt.Sprintf("%.2f times: %g s against %g s", t.release.Ratio(), t.release.ReleasedAt, t.release.LastConnectionEnded)
				r.add(Row{"A drain against the end of its last connection, NLB with " + shape.name, value, "1.2 times", t.release.Ratio() <= 1.2})
			}
			return err
		})
	}
	return all.Wait()
}
