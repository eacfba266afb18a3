package explore

import (
	"fmt"
	"strings"

	"github.com/offramp-dev/offramp/lab/internal/scenario"
)

// shape is a workload, and the nodes under it. Its pods start on the first nodes.
type shape struct {
	words           string
	workload        scenario.Workload
	replicas, nodes int
}

var shapes = []shape{
	{"One replica", scenario.Deployment, 1, 3},
	{"One replica", scenario.Deployment, 1, 3},
	{"Two replicas", scenario.Deployment, 2, 4},
	{"Two replicas", scenario.Deployment, 2, 4},
	{"Two replicas with no room", scenario.Deployment, 2, 2},
	{"One replica with no room", scenario.Deployment, 1, 1},
	{"A StatefulSet of one", scenario.StatefulSet, 1, 2},
	{"A StatefulSet of two", scenario.StatefulSet, 2, 4},
	{"A DaemonSet", scenario.DaemonSet, 2, 2},
	{"A DaemonSet", scenario.DaemonSet, 3, 3},
}

// cramped reports whether a pod that leaves its node has nowhere to go.
func (s shape) cramped() bool { return s.workload != scenario.DaemonSet && s.nodes == s.replicas }

// front is a balancer, and how it reaches the pods.
type front struct {
	words    string
	balancer scenario.Balancer
	fields   string
}

var fronts = []front{
	{"a Classic balancer under Cluster", scenario.CLB, "policy: Cluster"},
	{"a Classic balancer under Local", scenario.CLB, "policy: Local"},
	{"an NLB under Cluster", scenario.NLB, "policy: Cluster"},
	{"an NLB under Local", scenario.NLB, "policy: Local"},
	{"the Load Balancer Controller's NLB under Local", scenario.NLB, "owner: balancer-controller, policy: Local"},
	{"an NLB with ip targets", scenario.NLB, "targets: ip"},
	{"an ALB under Cluster", scenario.ALB, "policy: Cluster"},
	{"an ALB with ip targets", scenario.ALB, "targets: ip"},
}

type cluster struct {
	shape
	balancer scenario.Balancer
	words    string
	// fields are those of the scenario's ingress.
	fields    []string
	failsOpen bool
}

func drawCluster(d dice) cluster {
	s, f := pick(d, shapes...), pick(d, fronts...)
	c := cluster{
		shape: s, balancer: f.balancer, words: s.words + " behind " + f.words,
		fields: []string{"balancer: " + string(f.balancer), f.fields, "workload: " + string(s.workload), fmt.Sprint("replicas: ", s.replicas)},
	}
	if s.workload == scenario.Deployment && s.cramped() {
		// A rollout that surges would never begin.
		c.fields = append(c.fields, `maxSurge: "0", maxUnavailable: "1"`)
	}
	switch trait := d.IntN(5); {
	case trait == 0:
		c.words += ", with a second Service"
		c.fields = append(c.fields, "internal: "+string(pick(d, scenario.CLB, scenario.NLB)))
	case trait == 1 && f.balancer != scenario.CLB:
		// A Classic balancer does not fail open, so it would serve nothing either way.
		c.words += ", whose health check is wrong"
		c.failsOpen = true
	}
	return c
}

// prelude has the steps that complete the cluster, for the given second.
func (c cluster) prelude(at int) []action {
	if !c.failsOpen {
		return nil
	}
	annotation := "service ingress service.beta.kubernetes.io/aws-load-balancer-"
	if c.balancer == scenario.ALB {
		annotation = "ingress ingress alb.ingress.kubernetes.io/"
	}
	return []action{instant(at, kubectl("annotate %shealthcheck-port=31999", annotation)), instant(at, "expect: {healthy: 0}")}
}

// object names the workload to kubectl.
func (c cluster) object() string { return strings.ToLower(string(c.workload)) + "/ingress" }

func kubectl(format string, args ...any) string {
	return "kubectl: -n ingress " + fmt.Sprintf(format, args...)
}
