package api_test

import (
	stdcmp "cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api"
	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/status/view"
)

type cluster struct {
	mu         sync.Mutex
	now        time.Time
	departures []v1alpha1.Departure
	balancers  []v1alpha1.Balancer
	report     view.Report
	// statuses has those of the tokens, and is nil where the API is open.
	statuses map[string]int
	pause    view.Pause
	// asked has the last preview.
	asked view.PreviewRequest
	err   error
}

func (c *cluster) Snapshot(context.Context) (view.Snapshot, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return view.Snapshot{Now: stdcmp.Or(c.now, time.Now()), Departures: c.departures, Balancers: c.balancers, Report: c.report, Pause: c.pause}, c.err
}

func (c *cluster) Authorize(_ context.Context, token string) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.statuses == nil {
		return http.StatusOK, nil
	}
	return stdcmp.Or(c.statuses[token], http.StatusUnauthorized), nil
}

func (c *cluster) Preview(_ context.Context, request view.PreviewRequest) (view.Preview, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.asked = request; slices.Contains(request.Nodes, "unknown") {
		return view.Preview{}, fmt.Errorf("node unknown was %w", view.ErrNotFound)
	}
	return view.Preview{Assumes: []string{"No node is added."}, Items: []view.Forecast{
		{Name: "node-7", Verdict: view.AtRisk, Duration: "10m5s", OutageAfter: "10m", Reasons: []string{"shop/cart has 1 pod, and no other node has room for it"}},
	}}, c.err
}

func (c *cluster) Ready(*http.Request) error { return c.err }

func (c *cluster) Node(_ context.Context, name string) (*view.NodeIdentity, error) {
	return map[string]*view.NodeIdentity{"ec2": {Name: name, UID: "uid", InstanceID: "i-1"}, "fargate": {Name: name}}[name], c.err
}

func (c *cluster) ask(t *testing.T, method, path string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	api.New(c, prometheus.Gatherers{}).ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), method, path, nil))
	return answer
}

type page struct {
	Items    []struct{ Name string }
	Continue string
}

func get[T page | struct{ SafeToTerminate *bool }](t *testing.T, c *cluster, path string) (body T) {
	t.Helper()
	answer := c.ask(t, http.MethodGet, path)
	if err := json.Unmarshal(answer.Body.Bytes(), &body); err != nil || answer.Code != http.StatusOK {
		t.Fatalf("%s answers %d, %s (%v)", path, answer.Code, answer.Body, err)
	}
	return body
}

func TestPagesHoldWhileDeparturesComeAndGo(t *testing.T) {
	c := &cluster{}
	if got := c.ask(t, http.MethodGet, "/v1/departures").Body.String(); got != `{"items":[],"continue":""}`+"\n" {
		t.Errorf("the empty list is %s", got)
	}
	add := func(i int) {
		c.departures = append(c.departures, v1alpha1.Departure{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("d", i), CreationTimestamp: metav1.NewTime(time.Unix(int64(i/2), 0))}})
	}
	for i := range 5 {
		add(i)
	}
	var names []string
	for next, i := "", 10; i == 10 || next != ""; i++ {
		p := get[page](t, c, "/v1/departures?limit=2&continue="+next)
		for _, item := range p.Items {
			names = append(names, item.Name)
		}
		next = p.Continue
		add(i)
	}
	if diff := cmp.Diff([]string{"d4", "d2", "d3", "d0", "d1"}, names); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestSafeToTerminate(t *testing.T) {
	for name, test := range map[string]struct {
		node   string
		change func(*v1alpha1.Departure)
		safe   bool
	}{
		"drained and released":         {"ec2", func(*v1alpha1.Departure) {}, true},
		"not an instance":              {"fargate", func(*v1alpha1.Departure) {}, true},
		"an earlier node of that name": {"ec2", func(d *v1alpha1.Departure) { d.Spec.Subject.UID = "earlier" }, false},
		"released at its deadline":     {"ec2", func(d *v1alpha1.Departure) { d.Status.Conditions = nil }, false},
		"drained, but still evicting":  {"ec2", func(d *v1alpha1.Departure) { d.Status.Release = nil }, false},
		"just uncordoned":              {"ec2", func(d *v1alpha1.Departure) { d.Spec.Causes = nil }, false},
		"with a cause not yet seen":    {"ec2", func(d *v1alpha1.Departure) { d.Generation++ }, false},
		"cancelled":                    {"ec2", func(d *v1alpha1.Departure) { d.Status.Phase = v1alpha1.PhaseCancelled }, false},
	} {
		d := v1alpha1.Departure{
			Spec: v1alpha1.DepartureSpec{Subject: v1alpha1.Subject{UID: "uid"}, Causes: []v1alpha1.Cause{{Type: v1alpha1.CauseCordon}}},
			Status: v1alpha1.DepartureStatus{
				Phase: v1alpha1.PhaseReleased, Release: &v1alpha1.Moment{},
				Conditions: []metav1.Condition{{Type: v1alpha1.ConditionDrained, Status: metav1.ConditionTrue}},
			},
		}
		test.change(&d)
		got := get[struct{ SafeToTerminate *bool }](t, &cluster{departures: []v1alpha1.Departure{d}}, "/v1/nodes/"+test.node)
		if diff := cmp.Diff(&test.safe, got.SafeToTerminate); diff != "" {
			t.Errorf("%s (-want +got)\n%s", name, diff)
		}
	}
}

func TestErrorsAreProblems(t *testing.T) {
	filling := errors.New("the cache is filling")
	for _, test := range []struct {
		method, path string
		err          error
		status       int
	}{
		{http.MethodGet, "/v1/nodes/unknown", nil, http.StatusNotFound},
		{http.MethodGet, "/v1/departures/unknown", nil, http.StatusNotFound},
		{http.MethodGet, "/v1/nodes/ec2?wait=60", nil, http.StatusBadRequest},
		{http.MethodGet, "/v1/nodes/ec2?wait=1h", nil, http.StatusBadRequest},
		{http.MethodGet, "/v1/departures?limit=501", nil, http.StatusUnprocessableEntity},
		{http.MethodGet, "/v1/departures?phase=Asleep", nil, http.StatusUnprocessableEntity},
		{http.MethodGet, "/v1/departures?sinse=1h", nil, http.StatusUnprocessableEntity},
		{http.MethodGet, "/v1/status?since=1h", nil, http.StatusUnprocessableEntity},
		{http.MethodGet, "/v1/history?since=yesterday", nil, http.StatusBadRequest},
		{http.MethodGet, "/v1/history?workload=cart", nil, http.StatusBadRequest},
		{http.MethodGet, "/v1/history?continue=nonsense", nil, http.StatusBadRequest},
		{http.MethodGet, "/v1/history/unknown", nil, http.StatusNotFound},
		{http.MethodGet, "/v1/preview", nil, http.StatusBadRequest},
		{http.MethodGet, "/v1/preview?node=a&workload=deployment/cart", nil, http.StatusBadRequest},
		{http.MethodGet, "/v1/preview?node=a&node=b,unknown", nil, http.StatusNotFound},
		{http.MethodGet, "/v1/preview?node=a", filling, http.StatusServiceUnavailable},
		{http.MethodGet, "/v2", nil, http.StatusNotFound},
		{http.MethodDelete, "/v1/departures", nil, http.StatusMethodNotAllowed},
		{http.MethodGet, "/v1/departures?limit=0", nil, http.StatusUnprocessableEntity},
		{http.MethodGet, "/v1/departures?continue=nonsense", nil, http.StatusBadRequest},
		{http.MethodGet, "/v1/departures", filling, http.StatusServiceUnavailable},
		{http.MethodGet, "/v1/nodes/ec2", filling, http.StatusServiceUnavailable},
		{http.MethodGet, "/readyz", filling, http.StatusServiceUnavailable},
	} {
		answer := (&cluster{err: test.err}).ask(t, test.method, test.path)
		if answer.Code != test.status || answer.Header().Get("Content-Type") != "application/problem+json" {
			t.Errorf("%s %s answers %d, %v", test.method, test.path, answer.Code, answer.Header())
		}
	}
	if answer := (&cluster{err: filling}).ask(t, http.MethodGet, "/healthz"); answer.Code != http.StatusOK {
		t.Errorf("a replica that is not ready is called dead: %d", answer.Code)
	}
}

func TestOnlyLocalhostAndATokenSeeTheClusterAndItsFindings(t *testing.T) {
	findings := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "offramp_findings", Help: "Findings."}, []string{"id", "severity"})
	findings.WithLabelValues("one", "error").Set(1)
	findings.WithLabelValues("two", "info").Set(2)
	findings.WithLabelValues("three", "error").Set(3)
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(findings)
	guarded := &cluster{statuses: map[string]int{"reader": http.StatusOK, "stranger": http.StatusForbidden}}
	for _, test := range []struct {
		cluster     *cluster
		from, token string
		want        int
	}{
		{guarded, "127.0.0.1:1", "", http.StatusOK},
		{guarded, "[::1]:1", "", http.StatusOK},
		{guarded, "127.0.0.1:1", "made-up", http.StatusUnauthorized},
		{guarded, "127.0.0.6:1", "", http.StatusUnauthorized},
		{guarded, "192.0.2.1:1", "", http.StatusUnauthorized},
		{guarded, "192.0.2.1:1", "stranger", http.StatusForbidden},
		{guarded, "192.0.2.1:1", "reader", http.StatusOK},
		{&cluster{}, "192.0.2.1:1", "", http.StatusOK},
	} {
		for path, want := range map[string]int{"/v1/status": test.want, "/v1/findings": test.want, "/healthz": http.StatusOK, "/readyz": http.StatusOK, "/metrics": http.StatusOK} {
			request, answer := httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil), httptest.NewRecorder()
			request.RemoteAddr = test.from
			request.Header.Set("Authorization", "Bearer "+test.token)
			request.Header.Set("X-Forwarded-For", "127.0.0.1")
			if api.New(test.cluster, metrics).ServeHTTP(answer, request); answer.Code != want {
				t.Errorf("%s from %s with the token %q answers %d", path, test.from, test.token, answer.Code)
			}
			body, trusted := answer.Body.String(), test.want == http.StatusOK
			if path == "/metrics" && (strings.Contains(body, "id=") != trusted || strings.Contains(body, `{severity="error"} 4`+"\n"+`offramp_findings{severity="info"} 2`) == trusted) {
				t.Errorf("from %s with the token %q, the metrics are\n%s", test.from, test.token, body)
			}
		}
	}
}

func TestFilters(t *testing.T) {
	c := busy()
	for query, want := range map[string]int{"": 3, "state=finished": 2, "state=unfinished": 1, "kind=Pod": 1, "phase=Done&kind=Node": 1, "cause=Rollout": 1, "cause=Spot": 0, "namespace=ingress": 1, "since=30m": 2, "workload=deploy/controller": 1, "node=ip-10-0-2-40.ec2.internal": 1} {
		if got := get[page](t, c, "/v1/departures?"+query); len(got.Items) != want {
			t.Errorf("%q gives %v", query, got.Items)
		}
	}
}

func TestPlainTextIsATableThatCannotSteerATerminal(t *testing.T) {
	c := busy()
	c.departures[0].Status.Message += "\x1b[2J\n"
	for path, want := range map[string]string{
		"/v1/status": "REMOVER", "/v1/departures": "03:05:01Z   03:10:00Z", "/v1/departures?state=finished": "2m14s", "/v1/balancers": "5/5",
		"/v1/departures/i-0a1b2c3d4e5f60718-1": "NLB of ingress/public", "/v1/nodes/ec2": "ec2 is not safe to terminate", "/v1/nodes/none": `There is no node "none"`,
	} {
		request, answer := httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil), httptest.NewRecorder()
		request.Header.Set("Accept", "text/plain")
		api.New(c, prometheus.Gatherers{}).ServeHTTP(answer, request)
		if text := answer.Body.String(); !strings.Contains(text, want) || strings.ContainsAny(text, "\x1b{") || !strings.HasPrefix(answer.Header().Get("Content-Type"), "text/plain") {
			t.Errorf("%s answers %v, %s", path, answer.Header(), text)
		}
	}
}

func TestWaitingRequestsAreBoundedAndEndWhenTheNodeIsSafe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{}
		handler, answers := api.New(c, prometheus.Gatherers{}), make(chan *httptest.ResponseRecorder)
		for range 65 {
			go func() {
				answer := httptest.NewRecorder()
				handler.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/v1/nodes/ec2?wait=10m", nil))
				answers <- answer
			}()
		}
		if first := <-answers; first.Code != http.StatusTooManyRequests {
			t.Errorf("the first answer is %d", first.Code)
		}
		time.Sleep(time.Minute)
		c.mu.Lock()
		c.departures = []v1alpha1.Departure{{
			Spec:   v1alpha1.DepartureSpec{Subject: v1alpha1.Subject{UID: "uid"}, Causes: []v1alpha1.Cause{{Type: v1alpha1.CauseCordon}}},
			Status: v1alpha1.DepartureStatus{Release: &v1alpha1.Moment{}, Conditions: []metav1.Condition{{Type: v1alpha1.ConditionDrained, Status: metav1.ConditionTrue}}},
		}}
		c.mu.Unlock()
		safeAt := time.Now()
		for range 64 {
			if answer := <-answers; !strings.Contains(answer.Body.String(), `"safeToTerminate":true`) || time.Since(safeAt) > time.Second {
				t.Errorf("after %s the answer is %s", time.Since(safeAt), answer.Body)
			}
		}
	})
}
