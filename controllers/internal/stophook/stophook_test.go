package stophook_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/offramp-dev/offramp/controllers/internal/plan"
	"github.com/offramp-dev/offramp/controllers/internal/stophook"
	"github.com/offramp-dev/offramp/internal/settings"
)

func inject(pod *corev1.Pod, kind settings.HookKind) {
	hook := settings.Default().StopHook
	hook.URL = "http://offramp.example:8081/"
	stophook.Inject(pod, settings.Proxy{Container: "controller", Hook: kind}, hook, plan.HookWaits{Fallback: 2 * time.Minute, Sleep: 18 * time.Second})
}

func podWith(preStop *corev1.LifecycleHandler, grace int64) *corev1.Pod {
	return &corev1.Pod{Spec: corev1.PodSpec{
		TerminationGracePeriodSeconds: &grace,
		Containers:                    []corev1.Container{{Name: "sidecar"}, {Name: "controller", Lifecycle: &corev1.Lifecycle{PreStop: preStop}}},
	}}
}

func execs(command ...string) *corev1.LifecycleHandler {
	return &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: command}}
}

func TestInjectKeepsThePodsOwnHookAndRaisesGraceOnlyByWhatIsMissing(t *testing.T) {
	for name, test := range map[string]struct {
		own              *corev1.LifecycleHandler
		then             string
		grace, wantGrace int64
	}{
		"an exec":  {execs("/wait-shutdown"), "/wait-shutdown", 300, 300},
		"a sleep":  {&corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 7}}, "sleep 7", 30, 270},
		"none yet": {nil, "", 269, 270},
	} {
		t.Run(name, func(t *testing.T) {
			pod := podWith(test.own, test.grace)
			inject(pod, settings.HookShell)
			command := pod.Spec.Containers[1].Lifecycle.PreStop.Exec.Command
			want := strings.TrimSpace("offramp http://offramp.example:8081 3 120 240 " + test.then)
			if diff := cmp.Diff(want, strings.Join(command[3:], " ")) + cmp.Diff(test.wantGrace, *pod.Spec.TerminationGracePeriodSeconds); diff != "" {
				t.Errorf("(-want +got)\n%s", diff)
			}
			again := pod.DeepCopy()
			inject(again, settings.HookShell)
			if diff := cmp.Diff(pod, again); diff != "" || !stophook.Asks(pod) {
				t.Errorf("the hook is not recognised, or a second injection changed the pod:\n%s", diff)
			}
		})
	}
}

func TestInjectLeavesAPodAloneWhereTheHookDoesNotFit(t *testing.T) {
	http := &corev1.LifecycleHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/quit"}}
	for _, test := range []struct {
		kind settings.HookKind
		own  *corev1.LifecycleHandler
	}{{settings.HookShell, http}, {settings.HookSleep, http}, {settings.HookSleep, execs("drain")}, {settings.HookNone, nil}} {
		pod := podWith(test.own, 30)
		injected := pod.DeepCopy()
		inject(injected, test.kind)
		if diff := cmp.Diff(pod, injected); diff != "" || stophook.Waits(pod, settings.Proxy{Container: "controller", Hook: test.kind}) {
			t.Errorf("%s counts as there, or changed the pod:\n%s", test.kind, diff)
		}
	}
}

func TestASleepNeverShortensThePodsOwnAndFitsItsGracePeriod(t *testing.T) {
	for own, want := range map[int64]int64{0: 18, 5: 18, 60: 60} {
		pod := podWith(nil, 10)
		if own > 0 {
			pod = podWith(&corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: own}}, 10)
		}
		inject(pod, settings.HookSleep)
		if sleep := pod.Spec.Containers[1].Lifecycle.PreStop.Sleep.Seconds; sleep != want || *pod.Spec.TerminationGracePeriodSeconds != want+30 || stophook.Asks(pod) {
			t.Errorf("a sleep of %d s became %d s, in a grace period of %d s", own, sleep, *pod.Spec.TerminationGracePeriodSeconds)
		}
	}
}

// The script runs in the real shell. Its clock is a file that sleep moves on, and wget answers by that clock.
func TestScript(t *testing.T) {
	for name, test := range map[string]struct {
		wget   string
		runsAt time.Duration
	}{
		"go at once still waits for kube-proxy": {wget: `echo go`, runsAt: 3 * time.Second},
		"it waits until go":                     {wget: `[ $now -ge 200 ] && echo go || echo wait`, runsAt: 200 * time.Second},
		"the cap ends an endless wait":          {wget: `echo wait`, runsAt: 240 * time.Second},
		"with no answer it waits out settle":    {wget: `exit 1`, runsAt: 121 * time.Second},
		"a stranger's page is no answer":        {wget: `echo '<html>go</html>'`, runsAt: 121 * time.Second},
		"settle counts from the last answer":    {wget: `[ $now -le 50 ] && echo wait`, runsAt: 171 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for program, body := range map[string]string{
				"date":    `echo $now`,
				"sleep":   `echo $((now + $1)) >clock`,
				"timeout": `shift; exec "$@"`,
				"wget":    `echo "$4" >url; ` + test.wget,
				"own":     `read -r url <url; echo "${now}s $url $# $1"`,
			} {
				script := "#!/bin/sh\nnow=0; [ -f clock ] && read -r now <clock\n" + body + "\n"
				if err := os.WriteFile(filepath.Join(dir, program), []byte(script), 0o700); err != nil { //nolint:gosec // it is a program
					t.Fatal(err)
				}
			}
			const awkward = `two words; $(exit 1) "`
			pod := podWith(execs("own", awkward), 300)
			inject(pod, settings.HookShell)
			container := pod.Spec.Containers[1]
			command := container.Lifecycle.PreStop.Exec.Command
			cmd := exec.CommandContext(t.Context(), command[0], command[1:]...) //nolint:gosec // the script under test
			cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir, container.Env[0].Name + "=the-uid"}
			output, err := cmd.CombinedOutput()
			ranAt, rest, _ := strings.Cut(strings.TrimSpace(string(output)), " ")
			if took, _ := time.ParseDuration(ranAt); err != nil || took != test.runsAt || rest != "http://offramp.example:8081/v1/stop/the-uid 1 "+awkward {
				t.Errorf("the pod's own hook should run at %s, and printed %q (%v)", test.runsAt, output, err)
			}
		})
	}
}
