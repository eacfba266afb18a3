package settings

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

func TestOverrides(t *testing.T) {
	const settle, floor, releaseAt = v1alpha1.SettleAnnotation, v1alpha1.FloorAnnotation, v1alpha1.ReleaseAtAnnotation
	s := Default()
	s.ServiceLimits.MinSettle = 5 * time.Second
	for _, test := range []struct {
		name, value string
		want        Overrides
		faulty      bool
	}{
		{settle, "90s", Overrides{Settle: new(90 * time.Second)}, false},
		{settle, " 1m 30S\n", Overrides{Settle: new(90 * time.Second)}, false},
		{settle, "0s", Overrides{Settle: new(5 * time.Second)}, true},
		{settle, "1h", Overrides{Settle: new(3 * time.Minute)}, true},
		{settle, "90", Overrides{}, true},
		{settle, "-1s", Overrides{}, true},
		{settle, "", Overrides{}, true},
		{floor, "2", Overrides{Floor: Floor{Targets: 2}}, false},
		{floor, "75 %", Overrides{Floor: Floor{Percent: 75}}, false},
		{floor, "0", Overrides{}, true},
		{floor, "101%", Overrides{}, true},
		{floor, "0.5", Overrides{}, true},
		{floor, "99999999999999999999", Overrides{}, true},
		{releaseAt, "Drained ", Overrides{ReleaseAt: Drained}, false},
		{releaseAt, "never", Overrides{}, true},
		{"example.com/settle", "soon", Overrides{}, false},
	} {
		got, faults := s.Overrides(map[string]string{test.name: test.value})
		text := fmt.Sprint(errors.Join(faults...))
		named := strings.Contains(text, test.name) && strings.Contains(text, fmt.Sprintf("%q", test.value))
		if diff := cmp.Diff(test.want, got); diff != "" || named != test.faulty {
			t.Errorf("%s: %q gives the faults %s, and (-want +got)\n%s", test.name, test.value, text, diff)
		}
	}
}

func TestAFaultyAnnotationLeavesTheOthersInForce(t *testing.T) {
	got, faults := new(Default()).Overrides(map[string]string{"offramp.dev/setle": "9s", v1alpha1.SettleAnnotation: "soon", v1alpha1.FloorAnnotation: "3"})
	if got != (Overrides{Floor: Floor{Targets: 3}}) || len(faults) != 2 {
		t.Errorf("got %+v, with the faults %v", got, faults)
	}
}

func TestASettleNeverOutlastsAHold(t *testing.T) {
	s := Default()
	s.Holds.Rollout = time.Minute
	if got, _ := s.Overrides(map[string]string{v1alpha1.SettleAnnotation: "2m"}); *got.Settle != 45*time.Second {
		t.Errorf("the settle is %s", got.Settle)
	}
}

func TestAFloorRoundsUpAndIsAtLeastOne(t *testing.T) {
	for _, test := range []struct {
		floor       Floor
		total, want int
	}{{Floor{}, 0, 1}, {Floor{}, 4, 2}, {Floor{}, 5, 3}, {Floor{Percent: 75}, 5, 4}, {Floor{Percent: 1}, 5, 1}, {Floor{Targets: 1}, 9, 1}} {
		if got := test.floor.Of(test.total); got != test.want {
			t.Errorf("%+v gives %d", test, got)
		}
	}
}

func TestWhichPodsAreProtectedAndHow(t *testing.T) {
	const protect, hook = v1alpha1.ProtectLabel, v1alpha1.StopHookAnnotation
	for name, test := range map[string]struct {
		labels, annotations map[string]string
		want                Proxy
		faults              int
	}{
		"a preset that is on":   {map[string]string{nameLabel: "ingress-nginx", componentLabel: "controller"}, nil, Proxy{true, false, "controller", HookShell}, 0},
		"opted out of it":       {map[string]string{nameLabel: "ingress-nginx", componentLabel: "controller", protect: "false"}, nil, Proxy{false, true, "controller", HookShell}, 0},
		"a malformed opt-out":   {map[string]string{nameLabel: "ingress-nginx", componentLabel: "controller", protect: "no"}, nil, Proxy{true, false, "controller", HookShell}, 1},
		"a preset that is off":  {map[string]string{nameLabel: "traefik"}, nil, Proxy{false, false, "traefik", HookShell}, 0},
		"opted in to it":        {map[string]string{nameLabel: "traefik", protect: "true"}, nil, Proxy{true, false, "traefik", HookShell}, 0},
		"an unknown image":      {map[string]string{protect: "true"}, nil, Proxy{true, false, "", HookSleep}, 0},
		"one that has a shell":  {map[string]string{protect: "true"}, map[string]string{hook: " Shell"}, Proxy{true, false, "", HookShell}, 0},
		"a malformed stop hook": {map[string]string{protect: "true"}, map[string]string{hook: "bash"}, Proxy{true, false, "", HookSleep}, 1},
	} {
		if got, faults := (&Settings{Presets: []PresetName{IngressNginx}}).Proxy(test.labels, test.annotations); got != test.want || len(faults) != test.faults {
			t.Errorf("%s: got %+v, with the faults %v", name, got, faults)
		}
	}
}

func TestOnlyOneBalancerCanBeNamedInAnItem(t *testing.T) {
	const prefix = "arn:aws-cn:elasticloadbalancing:cn-north-1:111122223333:"
	for item, valid := range map[string]bool{
		"edge-1": true, prefix + "targetgroup/edge/0123abcd": true,
		"*": false, "a, b": false, "": false, prefix + "targetgroup/*/*": false, prefix + "loadbalancer/net/edge/0123abcd": false, "edge-1.elb.amazonaws.com": false,
	} {
		if _, err := (&Settings{Balancers: []string{item}}).NamedBalancers(); (err == nil) != valid {
			t.Errorf("%q gives %v", item, err)
		}
	}
}

func TestWhichNamespacesAreProtected(t *testing.T) {
	for _, test := range []struct {
		protect     Protect
		name, label string
		want        bool
		faults      int
	}{
		{ProtectLabelled, "shop", "", false, 0}, {ProtectLabelled, "shop", "true", true, 0}, {ProtectLabelled, "shop", "yes", false, 1},
		{ProtectAll, "shop", "", true, 0}, {ProtectAll, "shop", "false", false, 0}, {ProtectAll, "shop", "no", true, 1},
		{ProtectAll, "kube-system", "", false, 0}, {ProtectAll, "kube-system", "true", true, 0}, {ProtectAll, "offramp", "", false, 0},
	} {
		labels := map[string]string{}
		if test.label != "" {
			labels[v1alpha1.ProtectLabel] = test.label
		}
		got, faults := (&Settings{Protect: test.protect, Namespace: "offramp"}).ProtectsNamespace(test.name, labels)
		if got != test.want || len(faults) != test.faults {
			t.Errorf("%+v: got %t, with the faults %v", test, got, faults)
		}
	}
}
