package settings

import (
	"cmp"
	"reflect"
	"testing"
	"time"
)

// complete fills in what offramp run works out for itself.
func complete(s Settings) *Settings {
	s.ClusterName, s.Namespace = cmp.Or(s.ClusterName, "lab"), cmp.Or(s.Namespace, "offramp")
	s.StopHook.URL = cmp.Or(s.StopHook.URL, "http://offramp.offramp.svc:8081")
	return &s
}

// leaves returns every setting by its dotted name.
func leaves(s *Settings) map[string]reflect.Value {
	found := map[string]reflect.Value{}
	var walk func(prefix string, group reflect.Value)
	walk = func(prefix string, group reflect.Value) {
		for i, name := range settingNames(group.Type()) {
			if field := group.Field(i); field.Kind() == reflect.Struct {
				walk(prefix+name+".", field)
			} else {
				found[prefix+name] = field
			}
		}
	}
	walk("", reflect.ValueOf(s).Elem())
	return found
}

func TestTheDefaultsNeedAClusterName(t *testing.T) {
	s := complete(Default())
	if err := s.Validate(); err != nil {
		t.Fatal(err)
	}
	s.ClusterName = ""
	wantSentence(t, s.Validate(), "no name", "--cluster-name")
}

func TestEveryDurationIsBounded(t *testing.T) {
	for name, value := range leaves(&Settings{}) {
		if value.Type() != reflect.TypeFor[time.Duration]() {
			continue
		}
		t.Run(name, func(t *testing.T) {
			for _, d := range []time.Duration{-time.Second, 10_000 * time.Hour} {
				s := complete(Default())
				leaves(s)[name].SetInt(int64(d))
				wantSentence(t, s.Validate(), name+" cannot be", "a duration from")
			}
		})
	}
}

func TestValidateNamesTheFix(t *testing.T) {
	for _, test := range []struct{ file, fault, fix string }{
		{"clusterName: lab\u00a0", `clusterName (--cluster-name) cannot be "lab\u00a0"`, "remove the space"},
		{"namespace: Kube_System", "namespace cannot be", "the namespace that offramp runs in"},
		{"cordon: never", "cordon cannot be", "immediately or on-drain"},
		{"releaseAt: {node: Drained}", "releaseAt.node cannot be", "quiet or drained"},
		{"releaseAt: {pod: gone}", "releaseAt.pod cannot be", "quiet or drained"},
		{"autoScaling: {hookName: my hook}", "autoScaling.hookName cannot be", "letters, digits"},
		{"listen: 8080", "listen (--listen) cannot be", ":PORT"},
		{"webhooks: {listen: ':65536'}", "webhooks.listen cannot be", ":PORT"},
		{"stopHook: {listen: ':http'}", "stopHook.listen cannot be", ":PORT"},
		{"stopHook: {url: 'https://offramp'}", "stopHook.url cannot be", "http://"},
		{"stopHook: {url: 'http://:8081'}", "stopHook.url cannot be", "http://"},
		{"stopHook: {url: 'http://offramp?'}", "stopHook.url cannot be", "http://"},
		{"aws: {callsPerSecond: 0}", "aws.callsPerSecond cannot be", "above 0"},
		{"aws: {callsPerSecond: .nan}", "aws.callsPerSecond cannot be", "above 0"},
		{"aws: {burst: 0}", "aws.burst cannot be", "1 or more"},
		{"aws: {pollInterval: 20s}", "aws.maxReadAge cannot be 15s", "from 20s"},
		{"history: {maxCount: 0}", "history.maxCount cannot be", "1 or more"},
		{"holds: {eviction: 2m}", "holds.eviction (2m0s) would end before", "raise it"},
		{"holds: {rollout: 2m}", "holds.rollout (2m0s) would end before", "raise it"},
		{"holds: {lifecycleHook: 2m}", "holds.lifecycleHook (2m0s) would end before", "raise it"},
		{"settle: {alb: 5m}", "stopHook.cap (4m0s) would end before", "lower settle"},
		{"placeholder: {image: ''}", "placeholder.image is empty", "leave the setting out"},
		{"placeholder: {labels: {b: '?', a: '?'}}", `placeholder.labels cannot hold "a"`, "valid Kubernetes label"},
		{"placeholder: {cpu: -1m}", "placeholder.cpu cannot be", "such as 1m"},
		{"placeholder: {memory: 16MB}", "placeholder.memory cannot be", "such as 16Mi"},
	} {
		t.Run(test.file, func(t *testing.T) {
			s, err := Parse([]byte(test.file))
			if err != nil {
				t.Fatal(err)
			}
			wantSentence(t, complete(s).Validate(), test.fault, test.fix)
		})
	}
}
