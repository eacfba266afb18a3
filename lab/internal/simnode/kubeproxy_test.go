package simnode

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestKubeProxyRules(t *testing.T) {
	var (
		ready       = endpoint{ip: "ready", node: "here", ready: true, serving: true}
		terminating = endpoint{ip: "terminating", node: "here", serving: true, terminating: true}
		failing     = endpoint{ip: "failing", node: "here", terminating: true}
		starting    = endpoint{ip: "starting", node: "here"}
		elsewhere   = endpoint{ip: "elsewhere", node: "there", ready: true, serving: true}
	)
	for name, test := range map[string]struct {
		rule     rule
		forwards []string
		passes   bool
	}{
		"a ready pod wins":                        {rule{local: true, endpoints: []endpoint{ready, terminating, elsewhere}}, []string{"ready"}, true},
		"the last terminating pod still serves":   {rule{local: true, endpoints: []endpoint{terminating, elsewhere}}, []string{"terminating"}, false},
		"but not on another data plane":           {rule{local: true, readyOnly: true, endpoints: []endpoint{terminating, elsewhere}}, nil, false},
		"an unready pod never does":               {rule{local: true, endpoints: []endpoint{failing, starting, elsewhere}}, nil, false},
		"under Cluster a ready pod anywhere wins": {rule{endpoints: []endpoint{terminating, elsewhere}}, []string{"elsewhere"}, false},
	} {
		var forwards []string
		for _, e := range test.rule.choices("here") {
			forwards = append(forwards, e.ip)
		}
		if diff := cmp.Diff(test.forwards, forwards) + cmp.Diff(test.passes, test.rule.passes("here")); diff != "" {
			t.Errorf("%s (-want +got)\n%s", name, diff)
		}
	}
}
