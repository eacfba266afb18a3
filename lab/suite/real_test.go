package suite_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
)

var (
	labProgram = flag.String("real-nodes", "", "the built lab, with which to run TestRealNodes")
	onlyCI     = flag.Bool("ci", false, "on real nodes, run only the scenarios tagged ci, and only with offramp")
)

// A lab with real nodes moves into namespaces of its own, so each is a process.
func TestRealNodes(t *testing.T) {
	if *labProgram == "" {
		t.Skip("make e2e runs this")
	}
	before := machineState(t)
	t.Cleanup(func() {
		if diff := cmp.Diff(before, machineState(t)); diff != "" {
			t.Errorf("the machine was changed (-before +after)\n%s", diff)
		}
	})
	// The first run also builds the image. It runs alone, so that this starves no other.
	t.Run("conformance", func(t *testing.T) {
		for _, nodes := range []string{"real", "sim"} {
			table, story, err := runLab(t, "conformance", "--nodes", nodes)
			if t.Logf("%s nodes:\n%s", nodes, table); err != nil {
				t.Fatalf("%v\n%s", err, story)
			}
		}
	})
	all, err := scenario.All()
	must(t, err)
	for _, s := range all {
		chosen := (s.Has(scenario.TagE2E) || s.Has(scenario.TagReal) || *allScenarios) && (s.Has(scenario.TagCI) || !*onlyCI)
		if t.Failed() || s.NeedsSimulatedNodes() != "" || !chosen {
			continue
		}
		t.Run(s.Name, func(t *testing.T) {
			t.Parallel()
			runReal(t, s, "offramp", func(r play.Result) bool { return r.OK })
		})
		if !s.Has(scenario.TagGuard) && !*onlyCI {
			t.Run(s.Name+"-none", func(t *testing.T) {
				t.Parallel()
				runReal(t, s, "none", play.Result.Hurt)
			})
		}
	}
}

func runReal(t *testing.T, s scenario.Scenario, with string, passes func(play.Result) bool) {
	t.Helper()
	attempt(t, func(t *testing.T) (result play.Result, complaint string) {
		output, story, _ := runLab(t, "run", s.Name, "--nodes", "real", "--with", with, "--json")
		if t.Log(strings.TrimSpace(output)); json.Unmarshal([]byte(output), &result) != nil || !passes(result) {
			complaint = fmt.Sprintf("it did not end as it should with %s:\n%s", with, story)
		}
		return result, complaint
	})
}

func runLab(t *testing.T, args ...string) (stdout, stderr string, err error) {
	var out, story strings.Builder
	cmd := exec.CommandContext(t.Context(), *labProgram, args...) //nolint:gosec // the flag names it
	cmd.Stdout, cmd.Stderr = &out, &story
	err = cmd.Run()
	return out.String(), story.String(), err
}

// machineState is what a kubelet, kube-proxy or container runtime would change if it got out.
func machineState(t *testing.T) (state []string) {
	t.Helper()
	for _, path := range []string{
		"self/mounts", "net/route", "sys/net/ipv4/ip_forward", "sys/net/ipv4/conf/all/route_localnet", "sys/net/netfilter/nf_conntrack_max",
		"sys/vm/overcommit_memory", "sys/vm/panic_on_oom", "sys/kernel/panic", "sys/kernel/panic_on_oops", "sys/kernel/keys/root_maxkeys", "sys/kernel/hostname",
	} {
		content, _ := os.ReadFile(filepath.Join("/proc", path)) //nolint:gosec // a fixed list
		state = append(state, path+": "+string(content))
	}
	for _, pattern := range []string{"/sys/class/net/*", "/sys/fs/cgroup/*/offramp-lab-*", "/sys/fs/cgroup/*/*pods", "/run/netns/*", "/run/containerd*", "/var/lib/kubelet*", "/var/lib/containerd*", "/var/log/pods*", "/opt/containerd*"} {
		paths, err := filepath.Glob(pattern)
		must(t, err)
		state = append(state, paths...)
	}
	return state
}
