package cleanup

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

func TestWhatIsOwedToANode(t *testing.T) {
	const id = "i-0123456789abcdef0"
	note := func(instance string) string {
		return `[{"balancer":{"kind":"CLB","id":"web"},"id":"` + instance + `"}]`
	}
	departure := func(owed bool) []v1alpha1.Departure {
		target := v1alpha1.TargetStatus{TargetRef: v1alpha1.TargetRef{Target: v1alpha1.Target{ID: id}}, Owed: owed}
		return []v1alpha1.Departure{{Status: v1alpha1.DepartureStatus{Targets: []v1alpha1.TargetStatus{target}}}}
	}
	known := creditors{map[string]string{"fd00::1": "node", "fd00::2": "other"}, map[v1alpha1.BalancerRef]bool{{Kind: v1alpha1.KindCLB, ID: "edge"}: true}}
	for name, test := range map[string]struct {
		note, label string
		departures  []v1alpha1.Departure
		owed        int
		fails       bool
	}{
		"a note alone":                            {note: note(id), label: "offramp", owed: 1},
		"a departure alone":                       {note: "[]", label: "false", departures: departure(true), owed: 1},
		"what someone else took out":              {note: "[]", label: "offramp", departures: departure(false)},
		"a node that others exclude":              {note: note(id), label: "true"},
		"a note that names another node":          {note: note("i-0fffffffffffffff0"), label: "offramp"},
		"the address of a pod on it":              {note: note("fd00::1"), label: "true", owed: 1},
		"the address of a pod elsewhere":          {note: note("fd00::2"), label: "offramp"},
		"the address of a pod that has gone":      {note: note("fd00::3"), label: "offramp"},
		"an excluded node of an unowned balancer": {note: strings.Replace(note(id), "web", "edge", 1), label: "true", owed: 1},
		"a note that is not ours":                 {note: "hello", label: "offramp", departures: departure(true), owed: 1, fails: true},
	} {
		node := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: "aws:///zone/" + id}, ObjectMeta: metav1.ObjectMeta{
			Name:        "node",
			Labels:      map[string]string{corev1.LabelNodeExcludeBalancers: test.label},
			Annotations: map[string]string{v1alpha1.OwedAnnotationPrefix + "uid": test.note, "example.com/other": "text"},
		}}
		if owed, err := known.owedTo(node, test.departures); len(owed) != test.owed || (err != nil) != test.fails {
			t.Errorf("%s: owed %v, error %v", name, owed, err)
		}
	}
}
