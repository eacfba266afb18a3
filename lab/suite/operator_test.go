package suite_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

const slowDraining = `
ingress: {balancer: nlb, policy: Cluster, replicas: 1}
cloud: {deregistrationDelay: 5m}
`

// ask returns the status and the body. header has names and values in turn.
func ask(ctx context.Context, url string, header ...string) (int, string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, "", err
	}
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return response.StatusCode, string(body), err
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	return 0
}

func TestTheDrainTheCommandAndTheAPIAgree(t *testing.T) {
	t.Parallel()
	p := start(t, parse(t, slowDraining+"offramp: {replicas: 2}"), stage.WithOfframp)
	p.Traffic.Stop()
	ctx := t.Context()
	steps(t, p, `[{drain: node-3, interruptAfter: 3s}, {expect: {departures: [{subject: node-3, reason: ConnectionDraining}]}}]`)

	var node struct {
		Departure struct {
			Message         string
			ExpectedRelease time.Time
		}
	}
	asJSON, err := p.CLI(ctx, "status", p.InstanceID("node-3"), "-o", "json")
	must(t, errors.Join(err, json.Unmarshal([]byte(asJSON), &node)))
	sentence, at := node.Departure.Message, node.Departure.ExpectedRelease
	if !strings.Contains(sentence, "the NLB of ingress/ingress") || !strings.Contains(sentence, at.Format("15:04:05Z")) || time.Until(at) < 3*time.Minute {
		t.Fatalf("the message is %q, and the release is expected at %s", sentence, at)
	}
	drain, _ := p.Kubectl(ctx, "drain", "node-3", "--ignore-daemonsets", "--timeout=3s")
	status, statusErr := p.CLI(ctx, "status")
	table, tableErr := p.Kubectl(ctx, "get", "departures")
	must(t, errors.Join(statusErr, tableErr))
	if refusal := "Waiting for connection draining; done at about " + at.Format("15:04:05Z") + ". See: offramp status node-3\n"; !strings.Contains(drain, "denied the request: "+refusal) {
		t.Errorf("kubectl drain does not say %q:\n%s", refusal, drain)
	}
	for name, text := range map[string]string{"offramp status": status, "kubectl get": table} {
		if !strings.Contains(text, sentence) {
			t.Errorf("%s does not say %q:\n%s", name, sentence, text)
		}
	}
	for _, replica := range p.Offramp.APIs(ctx) {
		answers(t, "http://"+replica+"/v1/nodes/node-3", sentence)
		answers(t, "http://"+replica+"/v1/status", `{"name":"kubectl drain, EKS upgrades, kured","protected":true}`)
		answers(t, "http://"+replica+"/v1/status", `{"name":"spot reclaims, maintenance","protected":false`)
	}

	t.Log("The exit codes tell a timeout, an unknown node and a drain that was overruled.")
	if _, err := p.CLI(ctx, "wait", "node-3", "--timeout=1s"); exitCode(err) != 2 || !strings.Contains(err.Error(), sentence) {
		t.Errorf("wait gives %v", err)
	}
	if _, err := p.CLI(ctx, "wait", "node-9"); exitCode(err) != 1 {
		t.Errorf("wait for no node gives %v", err)
	}
	steps(t, p, `[{offramp: release --all, prints: node/node-3}]`)
	if _, err := p.CLI(ctx, "drain", "node-3"); exitCode(err) != 3 {
		t.Errorf("drain gives %v", err)
	}
	must(t, p.Err())
}

func TestTheDrainCommandAndItsNotifications(t *testing.T) {
	t.Parallel()
	notes := make(chan string, 16)
	// It never answers, and that must delay nothing.
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		notes <- string(body)
		<-r.Context().Done()
	}))
	t.Cleanup(receiver.Close)
	p := startWith(t, parse(t, "ingress: {balancer: clb, policy: Cluster, replicas: 1}"), stage.Options{With: stage.WithOfframp, OfframpEnv: []string{"OFFRAMP_NOTIFY_URL=" + receiver.URL + "/secret-path"}})
	steps(t, p, `
  - {offramp: drain node-3, prints: node-3 is safe to terminate., neverPrints: "\r"}
  - {offramp: wait node/node-3 -o yaml, prints: "safeToTerminate: true"}
  - expect: {targets: {node-3: gone}, tainted: 1, cordoned: 0}
  - {offramp: __complete drain node, prints: node-2}
  - offramp: drain node-3 --cancel
  - expect: {targets: {node-3: registered}, tainted: 0, departures: [{phase: Cancelled}]}
  - {offramp: history, prints: Manual}
  - {kubectl: describe node node-3, prints: is leaving its balancers}`)
	for _, want := range []string{`"text":"[lab] node/node-3 is leaving its load balancers. Cause: Manual.","event":"start"`, `"event":"finish"`} {
		select {
		case note := <-notes:
			if !strings.Contains(note, want) {
				t.Errorf("the notification %s lacks %s", note, want)
			}
		case <-time.After(time.Minute):
			t.Fatalf("no notification with %s came", want)
		}
	}
	if log, _ := os.ReadFile(p.Box.LogPath("offramp-1")); bytes.Contains(log, []byte("secret-path")) || !bytes.Contains(log, []byte("Cannot send a notification")) {
		t.Errorf("the log has the URL, or not the failure:\n%s", log)
	}
	eventually(t, p.Leftovers)
	if result := p.End(0, nil); !result.OK {
		t.Errorf("%+v", result)
	}
}

// askFromElsewhere has a loopback address that offramp does not take for localhost. It returns the status.
func askFromElsewhere(t *testing.T, p *play.Play, path, token string) int {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+p.Offramp.APIs(t.Context())[0]+path, nil)
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}
	response, err := (&http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}).RoundTrip(request)
	if errors.Is(err, syscall.EADDRNOTAVAIL) {
		t.Skip("this machine has only one loopback address")
	}
	must(t, err)
	must(t, response.Body.Close())
	return response.StatusCode
}

func TestTheAPICanBeOpenedToAll(t *testing.T) {
	t.Parallel()
	p := start(t, parse(t, "{nodes: 1, offramp: {settings: {apiAuth: false}}}"), stage.WithOfframp)
	if status := askFromElsewhere(t, p, "/v1/status", ""); status != http.StatusOK {
		t.Errorf("it answers %d", status)
	}
}

func TestTheGuardsOfTheAPI(t *testing.T) {
	t.Parallel()
	p := start(t, parse(t, slowDraining), stage.WithOfframp)
	p.Traffic.Stop()
	ctx, url := t.Context(), p.Offramp.URL()
	steps(t, p, `
  - kubectl: create serviceaccount reader
  - kubectl: create serviceaccount stranger
  - kubectl: create clusterrolebinding reader --clusterrole=offramp-viewer --serviceaccount=default:reader`)
	reader, readerErr := p.Kubectl(ctx, "create", "token", "reader")
	stranger, strangerErr := p.Kubectl(ctx, "create", "token", "stranger")
	must(t, errors.Join(readerErr, strangerErr))
	for _, test := range []struct {
		url, token string
		want       int
	}{
		{url + "/v1/status", "", 200}, {url + "/v1/status", "made-up", 401}, {url + "/v1/status", stranger, 403}, {url + "/v1/status", reader, 200},
		{url + "/metrics", "", 200}, {url + "/v1/status", strings.Repeat("x", 32<<10), 431}, {p.Offramp.StopHookURL() + "/v1/status", reader, 404},
	} {
		if status, body, err := ask(ctx, test.url, "Authorization", "Bearer "+test.token); status != test.want {
			t.Errorf("%s with the token %.10q answers %d, %.200s (%v)", test.url, test.token, status, body, err)
		}
	}
	for _, test := range []struct {
		path, token string
		want        int
	}{{"/v1/findings", "", 401}, {"/v1/findings", reader, 200}, {"/metrics", "", 200}, {"/readyz", "", 200}} {
		if status := askFromElsewhere(t, p, test.path, test.token); status != test.want {
			t.Errorf("from elsewhere, %s with the token %.10q answers %d", test.path, test.token, status)
		}
	}
	steps(t, p, `[{offramp: "status --as=system:serviceaccount:default:reader", prints: "kubectl drain, EKS"}]`)

	t.Log("While the API refuses a flood, the gate holds and the stop hook answers.")
	flood, stop := context.WithTimeout(ctx, 30*time.Second)
	var senders sync.WaitGroup
	var refused atomic.Int32
	for range 2 {
		senders.Go(func() {
			for sandbox.Sleep(flood, 2*time.Millisecond) == nil {
				if status, _, _ := ask(flood, url+"/v1/departures", "Authorization", "Bearer "+reader); status == http.StatusTooManyRequests {
					refused.Add(1)
				}
			}
		})
	}
	defer senders.Wait()
	defer stop()
	eventually(t, func(context.Context) error {
		if refused.Load() == 0 {
			return errors.New("no request has been refused")
		}
		return nil
	})
	steps(t, p, `[{kubectl: cordon node-3}, {expect: {placeholders: 1, failedOpen: 0}}]`)
	answers(t, p.Offramp.StopHookURL()+"/v1/stop/unknown", "go\n")
	answers(t, url+"/readyz", "ok")
	must(t, p.Err())
}
