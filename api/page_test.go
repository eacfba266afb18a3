package api_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api"
	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/status/view"
)

var screenshot = flag.String("screenshot", "", "also save a picture of the page at this absolute path")

// browse returns the page once its script has run. Chromium can resolve no name, so it reaches nothing else.
func browse(t *testing.T, c *cluster, extra ...string) string {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not on PATH")
	}
	handler := api.New(c, prometheus.Gatherers{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Localhost would need no token.
		r.RemoteAddr = "192.0.2.1:1"
		handler.ServeHTTP(w, r)
	}))
	defer server.Close()
	// Not t.TempDir: Chromium's children may still be writing there when the test ends.
	profile, err := os.MkdirTemp("", "offramp-chromium-") //nolint:usetesting // see above
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(profile) }()
	args := append(extra, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir="+profile, "--window-size=1200,1150", "--virtual-time-budget=2500", "--dump-dom")
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, chromium, append(args, server.URL)...) //nolint:gosec // the machine's browser
	cmd.WaitDelay = 5 * time.Second
	dom, err := cmd.Output()
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		t.Fatal(err)
	}
	return string(dom)
}

// busy is a node in mid-drain behind two balancers, and two departures that are over.
func busy() *cluster {
	start := time.Date(2030, 1, 2, 3, 0, 0, 0, time.UTC)
	at := func(seconds int) *metav1.MicroTime {
		return &metav1.MicroTime{Time: start.Add(time.Duration(seconds) * time.Second)}
	}
	c := &cluster{now: at(95).Time, report: view.Report{Removers: []view.Remover{
		{Name: "rollouts, scale-downs", Protected: true}, {Name: "kubectl drain, EKS upgrades, kured", Protected: true},
		{Name: "spot reclaims, maintenance", Note: "Set queue.url, or run the agent."},
	}}}
	node := v1alpha1.Departure{
		ObjectMeta: metav1.ObjectMeta{Name: "i-0a1b2c3d4e5f60718-1", CreationTimestamp: metav1.NewTime(start)},
		Spec:       v1alpha1.DepartureSpec{Subject: v1alpha1.Subject{Kind: v1alpha1.SubjectNode, Name: "ip-10-0-1-17.ec2.internal"}},
		Status: v1alpha1.DepartureStatus{
			Phase: v1alpha1.PhaseDraining, Cause: v1alpha1.CauseEviction, Deadline: &metav1.Time{Time: at(600).Time},
			Message: "Waiting until 03:02:01Z for the NLB of ingress/public to stop sending new connections. Release is expected by 03:05:01Z.",
		},
	}
	for name, spec := range map[string]struct {
		kind             v1alpha1.BalancerKind
		settle, draining int
	}{"public": {v1alpha1.KindNLB, 120, 300}, "internal": {v1alpha1.KindCLB, 15, 60}} {
		ref := v1alpha1.BalancerRef{Kind: spec.kind, ID: name}
		b := v1alpha1.Balancer{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.BalancerSpec{
			BalancerRef: ref, TargetType: v1alpha1.TargetTypeInstance, DrainingSeconds: int32(spec.draining), //nolint:gosec // a small number
			Service: v1alpha1.ServiceRef{Namespace: "ingress", Name: name, TrafficPolicy: v1alpha1.PolicyLocal},
			Applied: v1alpha1.Applied{Settle: metav1.Duration{Duration: time.Duration(spec.settle) * time.Second}},
		}}
		b.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionObserved, Status: metav1.ConditionTrue}}
		for i := range 5 {
			b.Status.Members = append(b.Status.Members, v1alpha1.Member{Target: v1alpha1.Target{ID: fmt.Sprint("i-", i)}, Health: v1alpha1.HealthHealthy})
		}
		c.balancers = append(c.balancers, b)
		node.Status.Targets = append(node.Status.Targets, v1alpha1.TargetStatus{
			TargetRef: v1alpha1.TargetRef{Balancer: ref, Target: v1alpha1.Target{ID: "i-9"}}, State: v1alpha1.TargetDraining, Counted: true,
			DeregisteredAt: at(1), QuietAt: at(1 + spec.settle), DueAt: at(1 + spec.draining),
		})
	}
	over := func(subject v1alpha1.Subject, cause v1alpha1.CauseType, began, waited int, reason v1alpha1.Reason) v1alpha1.Departure {
		return v1alpha1.Departure{
			ObjectMeta: metav1.ObjectMeta{Name: subject.Name, CreationTimestamp: metav1.NewTime(at(began).Time)}, Spec: v1alpha1.DepartureSpec{Subject: subject},
			Status: v1alpha1.DepartureStatus{Phase: v1alpha1.PhaseDone, Cause: cause, Release: &v1alpha1.Moment{At: *at(began + waited), Reason: reason}},
		}
	}
	c.departures = []v1alpha1.Departure{
		node,
		over(v1alpha1.Subject{Kind: v1alpha1.SubjectPod, Namespace: "ingress", Name: "controller-7d9c6-x2k4q"}, v1alpha1.CauseRollout, -900, 134, v1alpha1.ReasonQuiet),
		over(v1alpha1.Subject{Kind: v1alpha1.SubjectNode, Name: "ip-10-0-2-40.ec2.internal"}, v1alpha1.CauseLifecycleHook, -4000, 303, v1alpha1.ReasonDrained),
	}
	return c
}

func TestThePage(t *testing.T) {
	c := busy()
	if *screenshot != "" {
		browse(t, c, "--screenshot="+*screenshot)
	}
	c.departures[1].Status.Targets = []v1alpha1.TargetStatus{{Receipt: v1alpha1.Receipt{OpenAtStop: new(int32(0)), ArrivedAfterStop: new(int32(7)), DecidedBy: v1alpha1.DecidedByEvidence}}}
	const markup = `<img src=x onerror="document.title='owned'">`
	c.departures[0].Spec.Subject.Name, c.departures[0].Status.Message = markup, markup
	c.departures[2].Status.Hook = &v1alpha1.LifecycleHook{Cause: markup}
	c.balancers[0].Spec.Service.Name, c.report.Removers[0].Note = markup, markup
	dom := browse(t, c)
	for _, part := range []string{"<title>offramp</title>", "1 waiting for release", "release in 3m 26s", "deadline 03:10:00Z", "5 healthy, floor 3", "0 open at the stop, 7 arrived after it, decided by evidence", "pod/ingress/controller-7d9c6-x2k4q", "node/&lt;img src=x"} {
		if !strings.Contains(dom, part) {
			t.Errorf("the page lacks %q", part)
		}
	}
	if bars := strings.Count(dom, `class="bar"`); bars != 2 || strings.Contains(dom, "><img") || t.Failed() {
		t.Errorf("the page has %d bars, or a name has become markup:\n%s", bars, dom)
	}
}

func TestThePageAsksForAToken(t *testing.T) {
	c := busy()
	c.statuses = map[string]int{}
	if dom := browse(t, c); !strings.Contains(dom, `<form id="sign-in">`) || strings.Contains(dom, "ip-10-0") {
		t.Error(dom)
	}
}
