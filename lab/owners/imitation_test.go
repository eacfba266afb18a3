//go:build owners

package owners

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

const (
	exclude   = "node.kubernetes.io/exclude-from-external-load-balancers"
	annotated = "service.beta.kubernetes.io/aws-load-balancer-"

	// quiet is how long an outcome must hold: several times what either controller takes to act.
	quiet = 1500 * time.Millisecond
)

const services = `
apiVersion: v1
kind: Service
metadata: {name: clb, namespace: default}
spec: {type: LoadBalancer, ports: [{port: 80, nodePort: 30080}]}
---
apiVersion: v1
kind: Service
metadata:
  name: nlb
  namespace: default
  annotations: {` + annotated + `type: nlb, ` + annotated + `healthcheck-timeout: "3"}
spec: {type: LoadBalancer, ports: [{name: a, port: 80, nodePort: 31080}, {name: b, port: 443, nodePort: 31443}]}
`

// An event is some changes, and the nodes that are then registered: with both balancers, or "CLASSIC / NLB".
type event struct {
	name       string
	changes    []change
	registered string
}

type change func(*cluster)

// Each starts where the last one ended. Taking a node out by hand first shows whether there was a sync at all.
var events = []event{
	{"the Services are created", []change{join("a"), join("b"), join("c"), apply(services)}, "a b c"},
	{"a node is cordoned", []change{takeOut("c"), kubectl("cordon a")}, "a b"},
	{"a node is labelled false", []change{kubectl("label node a " + exclude + "=false")}, "a b"},
	{"a node is excluded", []change{kubectl("label node a --overwrite " + exclude + "=offramp")}, "b c"},
	{"the label's value changes", []change{takeOut("c"), kubectl("label node a --overwrite " + exclude + "=")}, "b"},
	{"the label is removed", []change{kubectl("label node a " + exclude + "-")}, "a b c"},
	{"the autoscaler taints a node", []change{kubectl("taint node a ToBeDeletedByClusterAutoscaler=1:NoSchedule")}, "a b c"},
	{"a node joins", []change{join("d")}, "b c d"},
	{"the taint is removed", []change{kubectl("taint node a ToBeDeletedByClusterAutoscaler-")}, "b c d"},
	{"a node is being deleted", []change{kubectl(`patch node d -p {"metadata":{"finalizers":["example.com/hold"]}}`), kubectl("delete node d --wait=false")}, "b c d"},
	{"its deletion ends", []change{kubectl(`patch node d -p {"metadata":{"finalizers":null}}`)}, "a b c"},
	{"a node that is no instance joins", []change{takeOut("c"), joinForeign("hybrid")}, "a b c"},
	{"a node is excluded during a pause", []change{pause(true), kubectl("label node b " + exclude + "=true")}, "a b c"},
	{"the pause ends", []change{pause(false)}, "a c"},
	{"every node is excluded", []change{kubectl("label nodes --all --overwrite " + exclude + "=true")}, ""},
	{"none is excluded", []change{kubectl("label nodes a b c " + exclude + "-")}, "a b c"},

	{"a Service is labelled", []change{takeOut("c"), kubectl("label service clb nlb team=blue")}, "a b"},
	{"a Service is annotated", []change{annotate("cross-zone-load-balancing-enabled=true")}, "a b c"},
	{"its source ranges change", []change{takeOut("c"), patch(`{"loadBalancerSourceRanges":["10.0.0.0/8"]}`)}, "a b c"},
	{"draining is turned on", []change{takeOut("c"), annotate("connection-draining-enabled=True", "connection-draining-timeout=1")}, "a b c"},
	{"draining is turned off", []change{takeOut("c"), annotate("connection-draining-enabled-", "connection-draining-timeout-")}, "a b c"},
	{"the thresholds change", []change{takeOut("c"), annotate("healthcheck-healthy-threshold=4", "healthcheck-unhealthy-threshold=5")}, "a b c"},
	{"one threshold changes", []change{takeOut("c"), annotate("healthcheck-unhealthy-threshold=7")}, "a b c"},
	{"the interval changes", []change{takeOut("c"), annotate("healthcheck-interval=20")}, "a b c"},
	{"the ports change", []change{
		takeOut("c"),
		kubectl(`patch service clb --type=merge -p {"spec":{"ports":[{"port":80,"nodePort":30081}]}}`),
		kubectl(`patch service nlb --type=merge -p {"spec":{"ports":[{"name":"a","port":80,"nodePort":31080},{"name":"c","port":8443,"nodePort":31444}]}}`),
	}, "a b c"},
	{"the policy becomes Local", []change{takeOut("c"), patch(`{"externalTrafficPolicy":"Local"}`)}, "a b c"},
	{"the check is redirected", []change{takeOut("c"), annotate("healthcheck-port=30256", "healthcheck-path=/ready")}, "a b c"},
	{"nodes are chosen by label", []change{kubectl("label node a pool=edge"), annotate("target-node-labels=pool=edge")}, "a"},
	{"another node gets that label", []change{kubectl("label node b pool=edge")}, "a"},
	{"the choice is dropped", []change{annotate("target-node-labels-")}, "a b c"},

	// These leave a retry pending, so they come last.
	{"a node is excluded while a dead one is missing", []change{takeOut("c"), terminate("c"), kubectl("label node b " + exclude + "=true")}, "a b / a"},
	{"the dead node is deleted", []change{kubectl("delete node c")}, "a"},
	{"the Services are deleted", []change{kubectl("delete service clb nlb --timeout=60s")}, "none"},
}

func TestTheImitationActsAsTheRealCloudController(t *testing.T) {
	setups := map[stage.ControllerKind]map[string][]setup{}
	for _, kind := range []stage.ControllerKind{stage.Real, stage.Imitated} {
		t.Run(kind.String(), func(t *testing.T) {
			s := scenario.Bare()
			s.Nodes = 0
			c := &cluster{lab: start(t, s, stage.WithNone, kind), instances: map[string]string{}, ids: map[string]int{}}
			setups[kind] = map[string][]setup{}
			for _, e := range events {
				c.undergo(e)
				setups[kind][e.name] = c.setups()
			}
			must(t, c.Err())
			if calls := c.Cloud.Calls(); calls > 0 {
				t.Errorf("%d of the cloud controller's calls count as offramp's", calls)
			}
		})
	}
	// One has failed already, or -run has left it out.
	if t.Failed() || len(setups) < 2 {
		return
	}
	for _, e := range events {
		if diff := cmp.Diff(setups[stage.Real][e.name], setups[stage.Imitated][e.name]); diff != "" {
			t.Fatalf("after %q, the balancers differ (-real +imitated):\n%s", e.name, diff)
		}
	}
}

// cluster is a lab whose nodes are only API objects and instances.
type cluster struct {
	lab
	// instances has the id of each node's, by name.
	instances map[string]string
	// ids numbers the target groups in the order in which they were seen.
	ids map[string]int
}

func (c *cluster) undergo(e event) {
	for _, change := range e.changes {
		change(c)
	}
	check := func(context.Context) error {
		if got := c.registered(); got != e.registered {
			return fmt.Errorf("the registered nodes are %q, not %q", got, e.registered)
		}
		return nil
	}
	err := sandbox.Eventually(c.t.Context(), 20*time.Second, check)
	if err == nil {
		err = sandbox.Consistently(c.t.Context(), quiet, check)
	}
	if err != nil {
		c.t.Fatalf("%s: %v", e.name, err)
	}
}

func (c *cluster) registered() string {
	byService := map[string]string{}
	for _, b := range c.CloudController.Balancers() {
		var nodes []string
		for name, id := range c.instances {
			if slices.Contains(b.Registered(), id) {
				nodes = append(nodes, name)
			}
		}
		slices.Sort(nodes)
		byService[b.Service] = strings.Join(nodes, " ")
	}
	switch classic, network := byService["default/clb"], byService["default/nlb"]; {
	case len(byService) == 0:
		return "none"
	case len(byService) == 2 && classic == network:
		return classic
	default:
		return classic + " / " + network
	}
}

func kubectl(args string) change { return func(c *cluster) { c.kubectl(args) } }

func annotate(pairs ...string) change {
	return kubectl("annotate service clb nlb --overwrite " + annotated + strings.Join(pairs, " "+annotated))
}

func patch(spec string) change { return kubectl(`patch service clb nlb -p {"spec":` + spec + `}`) }

func apply(manifest string) change {
	return func(c *cluster) { must(c.t, c.Apply(c.t.Context(), manifest)) }
}

func pause(paused bool) change { return func(c *cluster) { c.CloudController.Pause(paused) } }

func join(name string) change {
	return func(c *cluster) {
		id := c.Cloud.Launch(func(context.Context, int32) (net.Conn, error) { return nil, net.ErrClosed }, nil)
		c.instances[name] = id
		must(c.t, c.Group.Add(id))
		c.addNode(name, providerID(id))
	}
}

func joinForeign(name string) change {
	return func(c *cluster) { c.addNode(name, "eks-hybrid:///us-east-1/lab/mi-0123456789abcdef0") }
}

func takeOut(name string) change {
	return func(c *cluster) {
		for _, b := range c.CloudController.Balancers() {
			b.Deregister(c.instances[name])
			if len(b.TargetGroupARNs()) > 0 {
				continue
			}
			// A Classic balancer would ignore the registration of an instance that still drains.
			eventually(c.t, func(context.Context) error {
				if slices.ContainsFunc(b.Members(), func(m cloud.Member) bool { return m.State == cloud.Draining }) {
					return fmt.Errorf("%s still drains", name)
				}
				return nil
			})
		}
	}
}

func terminate(name string) change {
	return func(c *cluster) { must(c.t, c.Cloud.Terminate(c.instances[name])) }
}
