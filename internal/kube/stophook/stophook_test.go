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

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/gate"
	"github.com/offramp-dev/offramp/internal/kube/stophook"
	"github.com/offramp-dev/offramp/internal/settings"
)

const (
	upstream = "registry.k8s.io/ingress-nginx/controller:v1.15.1"
	rebuild  = "hardened.example/ingress-nginx-controller:v1.15.1"
)

func proxy(kind settings.HookKind) settings.Proxy {
	return settings.Proxy{Container: "controller", Hook: kind}
}

func inject(pod *corev1.Pod, kind settings.HookKind) {
	hook := settings.Default().StopHook
	hook.URL = "http://offramp.example:8081/"
	stophook.Inject(pod, proxy(kind), hook, gate.HookWaits{Fallback: 2 * time.Minute, Sleep: 18 * time.Second})
}

func podWith(preStop *corev1.LifecycleHandler, grace int64) *corev1.Pod {
	return &corev1.Pod{Spec: corev1.PodSpec{
		TerminationGracePeriodSeconds: &grace,
		Containers:                    []corev1.Container{{Name: "sidecar"}, {Name: "controller", Image: upstream, Lifecycle: &corev1.Lifecycle{PreStop: preStop}}},
	}}
}

func execs(command ...string) *corev1.LifecycleHandler {
	return &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: command}}
}

func sleeps(seconds int64) *corev1.LifecycleHandler {
	return &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: seconds}}
}

func TestInjectKeepsThePodsOwnHookAndRaisesGraceOnlyByWhatIsMissing(t *testing.T) {
	for name, test := range map[string]struct {
		own              *corev1.LifecycleHandler
		then             string
		grace, wantGrace int64
	}{
		"an exec":            {execs("/wait-shutdown"), "/wait-shutdown", 300, 300},
		"an exec that waits": {execs("sleep", "100"), "sleep 100", 300, 370},
		"none yet":           {nil, "", 269, 270},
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
			if diff := cmp.Diff(pod, again); diff != "" || !stophook.Asks(pod, proxy(settings.HookShell)) {
				t.Errorf("the hook is not recognised, or a second injection changed the pod:\n%s", diff)
			}
		})
	}
}

func TestAPodsOwnHookNeverComesToNeedAProgramThatMayBeMissing(t *testing.T) {
	const unchanged, sleep = "unchanged", "the kubelet's sleep"
	http := &corev1.LifecycleHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/quit"}}
	for name, test := range map[string]struct {
		wish              settings.HookKind
		image, annotation string
		own               *corev1.LifecycleHandler
		runBy             string
		asks              bool
	}{
		"a sleep, in a rebuild":          {settings.HookShell, rebuild, "", sleeps(5), sleep, false},
		"a sleep, in upstream's image":   {settings.HookShell, upstream, "", sleeps(5), sleep, false},
		"a sleep, with the annotation":   {settings.HookShell, rebuild, "shell", sleeps(5), sleep, false},
		"no hook, in a rebuild":          {settings.HookShell, rebuild, "", nil, sleep, false},
		"an exec, in a rebuild":          {settings.HookShell, rebuild, "", execs("/wait-shutdown"), unchanged, false},
		"an exec, in upstream's image":   {settings.HookShell, upstream, "", execs("/wait-shutdown"), "sh", true},
		"an exec, with the annotation":   {settings.HookShell, rebuild, "shell", execs("/wait-shutdown"), "sh", true},
		"a shell of its own":             {settings.HookShell, rebuild, "", execs("/bin/bash", "-c", "drain"), "/bin/bash", false},
		"an httpGet":                     {settings.HookShell, upstream, "shell", http, unchanged, false},
		"an httpGet, for a sleep":        {settings.HookSleep, upstream, "", http, unchanged, false},
		"an exec, for a sleep":           {settings.HookSleep, upstream, "", execs("drain"), unchanged, false},
		"no hook, and none is asked for": {settings.HookNone, upstream, "none", nil, unchanged, false},
	} {
		before := podWith(test.own, 30)
		before.Spec.Containers[1].Image, before.Annotations = test.image, map[string]string{v1alpha1.StopHookAnnotation: test.annotation}
		pod, runBy := before.DeepCopy(), sleep
		inject(pod, test.wish)
		if hook := pod.Spec.Containers[1].Lifecycle.PreStop; cmp.Equal(before, pod) {
			runBy = unchanged
		} else if hook.Exec != nil {
			runBy = hook.Exec.Command[0]
		}
		if asks, waits := stophook.Asks(pod, proxy(test.wish)), stophook.Waits(pod, proxy(test.wish)); runBy != test.runBy || asks != test.asks || waits != (runBy != unchanged) {
			t.Errorf("%s: the hook is %s, Asks is %t, and Waits is %t", name, runBy, asks, waits)
		}
	}
}

func TestTheHookOfAnEarlierReleaseIsReliedOnWhereItCanRun(t *testing.T) {
	for image, want := range map[string]bool{
		upstream: true, "registry.k8s.io/ingress-nginx/controller-chroot@sha256:0a": true, "mirror.example:5000/ingress-nginx": true,
		"traefik:v3": true, "docker.io/traefik:v3": true, "public.ecr.aws/docker/library/traefik:v3": true,
		rebuild: false, "hardened.example/traefik:v3": false, "hardened.example/ingress-nginx/controller-distroless": false, "proxy:ingress-nginx": false,
	} {
		pod := podWith(execs("sh", "-c", "an earlier script", "offramp", "http://offramp.example:8081", "3", "120", "240"), 300)
		pod.Spec.Containers[1].Image = image
		if stophook.Asks(pod, proxy(settings.HookShell)) != want {
			t.Errorf("in %s, Asks is %t", image, !want)
		}
	}
}

func TestASleepNeverShortensThePodsOwnAndFitsItsGracePeriod(t *testing.T) {
	for own, want := range map[int64]int64{0: 18, 5: 18, 60: 60} {
		pod := podWith(nil, 10)
		if own > 0 {
			pod = podWith(sleeps(own), 10)
		}
		inject(pod, settings.HookSleep)
		if sleep := pod.Spec.Containers[1].Lifecycle.PreStop.Sleep.Seconds; sleep != want || *pod.Spec.TerminationGracePeriodSeconds != want+30 || stophook.Asks(pod, proxy(settings.HookSleep)) {
			t.Errorf("a sleep of %d s became %d s, in a grace period of %d s", own, sleep, *pod.Spec.TerminationGracePeriodSeconds)
		}
	}
}

// The script runs in the real shell. Its clock is a file that sleep moves on, and wget answers by that clock.
func TestScript(t *testing.T) {
	for name, test := range map[string]struct {
		wget   string
		atOnce string
		lacks  string
		runsAt time.Duration
	}{
		"go at once still waits for kube-proxy": {wget: `echo go`, runsAt: 3 * time.Second},
		"unless it is told not to":              {atOnce: `echo go`},
		"it waits until go":                     {wget: `[ $now -ge 200 ] && echo go || echo wait`, runsAt: 200 * time.Second},
		"the cap ends an endless wait":          {wget: `echo wait`, runsAt: 240 * time.Second},
		"with no answer it waits out settle":    {wget: `exit 1`, runsAt: 121 * time.Second},
		"a stranger's page is no answer":        {wget: `echo '<html>go</html>'`, runsAt: 121 * time.Second},
		"settle counts from the last answer":    {wget: `[ $now -le 50 ] && echo wait`, runsAt: 171 * time.Second},
		"with no wget it waits out settle":      {lacks: "wget", runsAt: 121 * time.Second},
		"with no timeout it waits out settle":   {lacks: "timeout", runsAt: 121 * time.Second},
		"with no date it only pauses":           {wget: `echo wait`, lacks: "date", runsAt: 3 * time.Second},
		"with no sleep it does not wait":        {wget: `echo wait`, lacks: "sleep"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for program, body := range map[string]string{
				"date":    `echo $now`,
				"sleep":   `echo $((now + $1)) >clock`,
				"timeout": `shift; exec "$@"`,
				"wget":    `echo "${4%/at-once}" >url; case $4 in */at-once) ` + test.atOnce + "\nexit ;; esac; " + test.wget,
				"own":     `url=none; [ -f url ] && read -r url <url; echo "${now}s $url $# $1"`,
			} {
				if program == test.lacks {
					continue
				}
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
			output, err := cmd.Output()
			ranAt, rest, _ := strings.Cut(strings.TrimSpace(string(output)), " ")
			asked := test.lacks != "" || strings.HasPrefix(rest, "http://offramp.example:8081/v1/stop/the-uid ")
			if took, _ := time.ParseDuration(ranAt); err != nil || took != test.runsAt || !asked || !strings.HasSuffix(rest, " 1 "+awkward) {
				t.Errorf("the pod's own hook should run at %s, and printed %q (%v)", test.runsAt, output, err)
			}
		})
	}
}

func TestEveryContainerSleepsAndKeepsItsTimeToExit(t *testing.T) {
	own := &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: []string{"/flush"}}}}
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		TerminationGracePeriodSeconds: new(int64(120)), Containers: []corev1.Container{{Name: "app"}, {Name: "sidecar"}, {Name: "logs", Lifecycle: own.DeepCopy()}},
	}}
	// Two webhooks may select one pod.
	for range 2 {
		stophook.Inject(pod, settings.Proxy{Hook: settings.HookSleep}, settings.Default().StopHook, gate.HookWaits{Sleep: 33 * time.Second})
	}
	containers := pod.Spec.Containers
	if grace := *pod.Spec.TerminationGracePeriodSeconds; grace != 153 || containers[2].Lifecycle.PreStop.Sleep != nil || stophook.SureSleep(pod, time.Hour) != 0 {
		t.Errorf("the grace period is %d, and the containers are %+v", grace, containers)
	}
	if pod.Spec.Containers = containers[:2]; stophook.SureSleep(pod, time.Hour) != 33*time.Second || stophook.SureSleep(pod, time.Second) != time.Second {
		t.Errorf("the containers are %+v", pod.Spec.Containers)
	}
}

func TestOnlyAPlainSleepIsSure(t *testing.T) {
	for command, want := range map[string]time.Duration{
		"sleep 40": 40 * time.Second, "/bin/sh -c /bin/sleep 1m": time.Minute, "sh -c nginx -s quit; sleep 40": 0, "sh -c sleep $WAIT": 0,
	} {
		hook := &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: strings.SplitN(command, " ", 3)}}
		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Lifecycle: &corev1.Lifecycle{PreStop: hook}}}}}
		if got := stophook.SureSleep(pod, time.Hour); got != want {
			t.Errorf("%q surely sleeps for %s", command, got)
		}
	}
}
