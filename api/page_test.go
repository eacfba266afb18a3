package api_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api"
	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/browser"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/internal/status/view"
)

// visit is a page that shows a cluster, through a proxy that can answer in offramp's place.
type visit struct {
	browser.Tab
	*cluster
	// proxy returns false to pass a request on.
	proxy func(http.ResponseWriter, *http.Request) bool
}

// change moves the clock too, and returns once the page shows that.
func (v *visit) change(change func()) {
	v.mu.Lock()
	v.now = v.now.Add(time.Second)
	now := v.now
	change()
	v.mu.Unlock()
	v.Shows("#clock", now.Format("15:04:05Z"))
}

func (v *visit) set(change func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	change()
}

const fitsTheScreen = `document.documentElement.scrollWidth <= innerWidth &&
	$$("body *").every((e) => !e.checkVisibility() || e.getBoundingClientRect().right <= innerWidth)`

func TestThePage(t *testing.T) {
	chromium := browser.Start(t)
	for name, test := range map[string]func(*visit){
		"history": pageHistory, "twenty ingresses": pageCrowded, "token": pageToken, "AWS faults": pageAWS,
		"other faults": pageFaults, "selection": pageSelection, "floor": pageFloor, "pause": pagePause,
		"only real holds": pageHolds, "drain": pageDrain, "outage": pageOutage, "preview": pagePreview, "markup": pageMarkup,
	} {
		for _, width := range []int64{1280, 390} {
			t.Run(fmt.Sprint(name, " at ", width), func(t *testing.T) {
				v := &visit{cluster: busy()}
				handler := api.New(v.cluster, prometheus.Gatherers{})
				server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					// Localhost would need no token.
					r.RemoteAddr = "192.0.2.1:1"
					v.mu.Lock()
					answered := v.proxy != nil && v.proxy(w, r)
					if v.mu.Unlock(); !answered {
						handler.ServeHTTP(w, r)
					}
				}))
				t.Cleanup(server.Close)
				v.Tab = chromium.Open(t, server.URL, width, 800)
				v.Shows("#summary", "1 held")
				test(v)
				v.Until(fitsTheScreen)
			})
		}
	}
}

func pageHistory(v *visit) {
	v.change(func() {
		for i := range 29 {
			d := *v.departures[1].DeepCopy()
			d.Name, d.Status.Workload = fmt.Sprint("pod-", i), fmt.Sprint("deployment/app-", i)
			d.Status.Release.At.Time = d.Status.Release.At.Add(time.Duration(i+1) * time.Second)
			d.Status.Timeline = []v1alpha1.Moment{{At: d.Status.Release.At, Message: fmt.Sprint("The story of app ", i)}}
			v.departures = append(v.departures, d)
		}
		v.departures[5].Status.Verdict, v.departures[5].Status.Risk = v1alpha1.VerdictAtRisk, &v1alpha1.Moment{Message: "The last pod stopped."}
		// It began before all the others, and its node is still cordoned.
		long := &v.departures[0]
		long.CreationTimestamp.Time = long.CreationTimestamp.Add(-3 * time.Hour)
		long.Status.Phase, long.Status.Verdict = v1alpha1.PhaseReleased, v1alpha1.VerdictClean
		long.Status.Release = &v1alpha1.Moment{At: metav1.NewMicroTime(v.now), Reason: v1alpha1.ReasonDrained}
	})
	v.Shows("#history", "32 in all: 31 clean, 1 at risk.")
	v.Until(`$$("#history summary h3").length === 25 && $$("#history summary h3").slice(0, 3).map((e) => e.innerText).join() ===
		"node/ip-10-0-1-17.ec2.internal,ingress/deployment/app-28,ingress/deployment/app-27"`)
	v.Click(`#history [data-action="more"]`)
	v.Until(`$$("#history details").length === 32 && !$('#history [data-action="more"]')`)
	v.Until(`new Set($$("#history .badge").map((e) => getComputedStyle(e).backgroundColor)).size === 2`)
	v.Type("#search", "atrisk")
	v.Until(`$$("#history details").length === 1`)
	v.Click("#history summary")
	v.Shows("#history", "At risk", "The last pod stopped.", "The story of app 2")
}

func pageCrowded(v *visit) {
	v.change(func() {
		for i := range 20 {
			name := fmt.Sprint("ingress-", i)
			b := *v.balancers[0].DeepCopy()
			b.Name, b.Spec.ID, b.Spec.Service.Name = name, name, name
			v.balancers = append(v.balancers, b)
			v.report.Workloads = append(v.report.Workloads, view.Covered{
				Namespace: "ingress", Workload: "deployment/" + name, Balancers: []string{"CLB a4f0c2d1e9b8476fa3c5d7e1f2a9b0c4"},
				Protection: view.Protection{Rollout: true, Eviction: true, Gap: view.GapSinglePod},
			})
			for _, id := range []string{"single-replica", "no-budget", "keepalive-time-outlives-drain", "clb-draining-off"} {
				v.report.Findings = append(v.report.Findings, view.Finding{
					ID: id, Severity: view.Error, Object: "Deployment/ingress/" + name, Message: "Requests are dropped at every rollout.",
					Fix: "kubectl -n ingress annotate service " + name + " service.beta.kubernetes.io/aws-load-balancer-connection-draining-enabled=true",
				})
			}
		}
	})
	v.Shows("#overview", "80 errors", "Every workload is protected")
	v.Until(`$$("#findings details").length === 4 && document.documentElement.scrollHeight < 2500`)
	v.Until(`["#summary", "#overview", "#departures h3"].every((s) => $(s).getBoundingClientRect().bottom < 300)`)
	for _, group := range []string{"#findings", "#coverage", "#balancers", "#removers"} {
		v.Click(group + " summary")
	}
	v.Shows("#findings", "Deployment/ingress/ingress-19")
}

func pageToken(v *visit) {
	v.set(func() { v.statuses = map[string]int{"reader": http.StatusOK, "stranger": http.StatusForbidden} })
	v.Shows("#sign-in", "Sign in")
	v.Until(`!text("body").includes("ip-10-0") && $("#warning").hidden && text("#sign-in-problem") === ""`)
	v.Type("#token", "wrong\r")
	v.Shows("#sign-in-problem", "Token not accepted")
	v.Type("#token", "stranger\r")
	v.Shows("#sign-in-problem", "may not list departures")
	v.Type("#token", "reader")
	v.Click("#sign-in button")
	v.Shows("#departures", "ip-10-0-1-17")
	v.Click("#sign-out")
	v.Shows("#sign-in", "Sign in")
	v.Until(`!document.body.textContent.includes("ip-10-0") && $("#sign-out").hidden`)
}

func pageAWS(v *visit) {
	const noneProtected = `$$("#removers .badge").length === 4 && !$("#removers .good")`
	v.change(func() { v.report.DeregistrationDenied = true })
	v.Shows("#warning", "IAM denied", "holds cannot work")
	v.Until(noneProtected)
	v.change(func() {
		v.report.DeregistrationDenied, v.balancers = false, slices.Clone(v.balancers)
		for i := range v.balancers {
			v.balancers[i].Status.Conditions = []metav1.Condition{{
				Type: v1alpha1.ConditionObserved, Status: metav1.ConditionFalse, Reason: string(v1alpha1.ReasonBalancerUnreadable), Message: "InternalFailure",
			}}
		}
	})
	v.Shows("#warning", "AWS cannot be read", "holds cannot work", "InternalFailure")
	v.Shows("#departures", "Calls to AWS fail")
	v.Until(noneProtected)
}

func pageFaults(v *visit) {
	v.set(func() {
		v.proxy = func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path == "/v1/findings" {
				w.WriteHeader(http.StatusServiceUnavailable)
				_, _ = fmt.Fprint(w, `{"detail": "The cluster cannot be read yet."}`)
			}
			return r.URL.Path == "/v1/findings"
		}
	})
	v.Shows("#findings", "The cluster cannot be read yet.")
	v.Until(`$("#warning").hidden`)
	v.set(func() {
		v.proxy = func(w http.ResponseWriter, _ *http.Request) bool {
			w.Header().Set("Content-Type", "text/html")
			w.WriteHeader(http.StatusBadGateway)
			_, _ = fmt.Fprint(w, "<html>Bad Gateway</html>")
			return true
		}
	})
	v.Shows("#warning", "out of date", "a proxy, answered in its place: status 502, text/html")
	v.change(func() { v.proxy = nil })
	v.Until(`$("#warning").hidden`)
}

func pageSelection(v *visit) {
	const command = "offramp release ip-10-0-1-17.ec2.internal"
	v.Shows("#departures", "which can drop requests", command)
	v.Click("#departures summary")
	v.Until(`(getSelection().selectAllChildren($("#departures code")), $("#departures summary").focus(), true)`)
	v.change(func() {
		other := *v.departures[0].DeepCopy()
		other.Name, other.Spec.Subject.Name, other.CreationTimestamp.Time = "other", "other", v.now
		v.departures = append(slices.Clone(v.departures), other)
		v.departures[0].Status.Message = "Waiting for something else."
	})
	v.Shows("#departures", "node/other", "Waiting for something else.")
	v.Until(fmt.Sprintf(`getSelection().toString() === %q && document.activeElement === $$("#departures summary")[1] && document.activeElement.parentNode.open`, command))
	v.Until(`(navigator.clipboard.writeText = (text) => { window.copied = text })`)
	v.Click(`#departures [data-action="copy"]`)
	v.Until(`window.copied === "offramp release other"`)
}

// A card's message calls its number what "a removal waits for".
func pageFloor(v *visit) {
	v.Click("#balancers summary")
	v.Shows("#balancers", "5 healthy of 5. A cordon must leave 3.")
	v.Until(`!/floor/i.test(text("#balancers"))`)
}

func pagePause(v *visit) {
	v.change(func() {
		v.pause = view.Pause{Until: v.now.Add(24 * time.Hour), By: "system:admin", Reason: "An upgrade is stuck."}
	})
	v.Shows("#warning", "paused until 2030-01-03T03:01:36Z", "requests can be dropped", "Paused by system:admin", "An upgrade is stuck.")
}

func pageHolds(v *visit) {
	v.change(func() {
		v.departures = slices.Clone(v.departures)
		v.departures[0].Status.Exposure, v.report.Settings = &v1alpha1.Exposure{}, &settings.Settings{Mode: settings.ModeObserve}
	})
	v.Shows("#warning", "only observes")
	v.Shows("#summary", "Nothing is being held")
	v.change(func() {
		v.departures = slices.Clone(v.departures)
		v.departures[0].Status.Exposure, v.report.Settings = nil, nil
		v.departures[0].Spec.Causes = []v1alpha1.Cause{{Type: v1alpha1.CauseCordon, Floor: v1alpha1.FloorHalf}}
	})
	v.Shows("#summary", "Nothing is being held")
	v.Shows("#departures", "Holds nothing")
}

func pageDrain(v *visit) {
	v.Shows("#departures", "Done in 3m 26s", "done at 03:05:01Z")
	v.Until(`$$(".bar").length === 2 && $$(".bar .draining").some((e) =>
		Math.abs(e.getBoundingClientRect().right - e.parentNode.getBoundingClientRect().right) < 2)`)
	v.change(func() {
		v.departures = slices.Clone(v.departures)
		status := &v.departures[0].Status
		status.Release = &v1alpha1.Moment{At: metav1.NewMicroTime(v.now), Reason: v1alpha1.ReasonDrained}
		status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionDrained, Status: metav1.ConditionTrue}}
	})
	v.Shows("#departures", "Safe to terminate")
	v.Shows("#summary", "Nothing is being held")
}

func pageOutage(v *visit) {
	v.change(func() {
		pod := *v.departures[0].DeepCopy()
		pod.Name, pod.Spec.Subject = "cart", v1alpha1.Subject{Kind: v1alpha1.SubjectPod, Namespace: "shop", Name: "cart-1"}
		pod.Status.Outage = &v1alpha1.ExpectedOutage{At: metav1.NewTime(v.now.Add(590 * time.Second)), Of: "shop/cart"}
		pod.Status.Replacement = &v1alpha1.StuckPod{Name: "cart-2", Problem: "is unschedulable", Scheduler: "0/2 nodes are available."}
		v.departures = append(slices.Clone(v.departures), pod)
	})
	v.Shows("#summary", "shop/cart is heading for an outage")
	v.Shows("#departures article", "In 9m this pod is evicted anyway, and shop/cart goes down.", "0/2 nodes are available.", "offramp extend shop/cart-1 --for 30m")
}

func pagePreview(v *visit) {
	for typed, want := range map[string]string{
		"node-3, node/node-7": "{[node-3 node-7] default }", "shop/deployment/cart": "{[] shop deployment/cart}", "deploy/cart -n shop": "{[] shop deployment/cart}",
	} {
		v.Until(`($("#subject").value = "", $("#forecast").replaceChildren(), true)`)
		v.Type("#subject", typed+"\r")
		v.Shows("#forecast", "Outage after 10m", "no other node has room for it", "What this assumes")
		v.set(func() { typed = fmt.Sprint(v.asked) })
		v.Until(fmt.Sprintf("%q === %q", typed, want))
	}
	v.Until(`($("#subject").value = "", true)`)
	v.Type("#subject", "unknown\r")
	v.Shows("#forecast", "node unknown was not found")
}

func pageMarkup(v *visit) {
	const markup = `<img src=x onerror="document.title='owned'">`
	v.change(func() {
		v.departures, v.balancers = slices.Clone(v.departures), slices.Clone(v.balancers)
		v.departures[1].Status.Targets = []v1alpha1.TargetStatus{{Receipt: v1alpha1.Receipt{OpenAtStop: new(int32(0)), ArrivedAfterStop: new(int32(7)), DecidedBy: v1alpha1.DecidedByEvidence}}}
		v.departures[0].Spec.Subject.Name, v.departures[0].Status.Message = markup, markup
		v.departures[1].Status.Hook, v.balancers[0].Spec.Service.Name = &v1alpha1.LifecycleHook{Cause: markup}, markup
	})
	v.Shows("#history", "7 connections after the stop")
	v.Click(`#history [data-key="controller-7d9c6-x2k4q"] summary`)
	v.Shows("#history", "0 open at the stop, 7 arrived after it, decided by evidence", markup)
	v.Shows("#departures", "node/"+markup)
	v.Until(`document.title === "offramp" && !$("img")`)
}
