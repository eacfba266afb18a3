package stage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

// The chart's webhooks and certificate name this Service, which leads the API server to loopback.
const loopbackService = `---
apiVersion: v1
kind: Service
metadata: {name: offramp, namespace: offramp}
spec: {type: ExternalName, externalName: ` + loopback + `}
`

// processes runs the built binary with the chart's roles, webhooks and settings.
type processes struct {
	stage  *Stage
	fronts *[portCount]string

	binary, kubeconfig string
	all                []*process
}

type process struct {
	name, settingsPath string
	addresses          []string
	// running is nil unless the replica is ready.
	running atomic.Pointer[sandbox.Process]
}

func newProcesses(ctx context.Context, st *Stage, fronts *[portCount]string) (p *processes, err error) {
	p = &processes{stage: st, fronts: fronts}
	for i := range max(st.Scenario.Offramp.Replicas, 1) {
		r := &process{name: fmt.Sprintf("offramp-%d", i+1)}
		if r.addresses, err = st.Box.Addresses(ctx, profilePort+1); err != nil {
			return nil, err
		}
		p.all = append(p.all, r)
	}
	return p, nil
}

func (p *processes) values(context.Context) (string, error) {
	_, port, err := net.SplitHostPort(p.fronts[webhookPort])
	return fmt.Sprintf("{ports: {webhook: %s}, settings: {stopHook: {url: 'http://%s'}}}", port, p.fronts[stopHookPort]), err
}

func (p *processes) install(ctx context.Context, _ []string, chart rendering) (err error) {
	st := p.stage
	if p.binary, err = binaries.Offramp(ctx, st.Say); err != nil {
		return err
	}
	if p.kubeconfig, err = st.KubeconfigAs(Account); err != nil {
		return err
	}
	if lag := st.Scenario.Offramp.WatchLag; lag > 0 || st.Scenario.SlowsAPI() {
		if st.apiProxy, err = st.Interpose(ctx, p.kubeconfig, lag); err != nil {
			return err
		}
	}
	s, err := settings.Parse([]byte(chart.settings))
	if err != nil {
		return fmt.Errorf("read the chart's settings: %w", err)
	}
	s.LeaderElection.Enabled = s.LeaderElection.Enabled && !st.Scenario.Offramp.AllLead
	for _, r := range p.all {
		s.Listen, s.Webhooks.Listen, s.StopHook.Listen = r.addresses[apiPort], r.addresses[webhookPort], r.addresses[stopHookPort]
		s.ProfileListen = r.addresses[profilePort]
		text, err := yaml.Marshal(s)
		if err != nil {
			return err
		}
		if r.settingsPath, err = st.Box.Write(r.name+".yaml", text); err != nil {
			return err
		}
	}
	if err := st.Apply(ctx, chart.manifest+loopbackService); err != nil {
		return err
	}
	return p.Restart(ctx)
}

func (p *processes) ready(_ context.Context, port int) (addresses []string) {
	for _, r := range p.all {
		if r.running.Load() != nil {
			addresses = append(addresses, r.addresses[port])
		}
	}
	return addresses
}

func (p *processes) ended() (err error) {
	for _, r := range p.all {
		if running := r.running.Load(); running != nil {
			err = errors.Join(err, running.Err())
		}
	}
	return err
}

func (p *processes) Restart(ctx context.Context) error {
	if err := p.start(ctx); err != nil {
		return err
	}
	_, err := awaitLeader(ctx, p)
	return err
}

func (p *processes) start(ctx context.Context) error {
	for _, r := range p.all {
		if r.running.Load() != nil {
			continue
		}
		cmd := p.stage.Box.Command(p.stage.lifetime, p.binary, "run", "--config", r.settingsPath, "--kubeconfig", p.kubeconfig) //nolint:contextcheck // it outlasts the step that restarts it
		cmd.Env = append(p.stage.Cloud.Env(), p.stage.OfframpEnv...)
		running, err := p.stage.Box.Start(r.name, cmd)
		if err != nil {
			return err
		}
		err = running.Await(ctx, startLimit, func(ctx context.Context) error {
			_, err := get(ctx, r.addresses[apiPort], "/readyz")
			return err
		})
		if err != nil {
			return err
		}
		r.running.Store(running)
	}
	return nil
}

// KillLeader leaves it down until Restart.
func (p *processes) KillLeader(ctx context.Context) error {
	return p.endLeader(ctx, (*sandbox.Process).Kill)
}

func (p *processes) endLeader(ctx context.Context, end func(*sandbox.Process)) error {
	leader, err := awaitLeader(ctx, p)
	for _, r := range p.all {
		if r.addresses[apiPort] == leader {
			// It is taken out of the fronts only afterwards, as a Service would.
			end(r.running.Load())
			r.running.Store(nil)
		}
	}
	return err
}

// StopLeader is KillLeader with SIGTERM.
func (o *Offramp) StopLeader(ctx context.Context) error {
	if p, ok := o.replicas.(*processes); ok {
		return p.endLeader(ctx, (*sandbox.Process).Stop)
	}
	return errNoProcesses
}

// Revive starts the replicas again that have ended on losing their lease, as a kubelet would, and counts them.
func (o *Offramp) Revive(ctx context.Context) (revived int, err error) {
	p, ok := o.replicas.(*processes)
	if !ok {
		return 0, errNoProcesses
	}
	for _, r := range p.all {
		if running := r.running.Load(); running != nil && strings.Contains(fmt.Sprint(running.Err()), "leader election lost") {
			r.running.Store(nil)
			revived++
		}
	}
	return revived, p.start(ctx)
}

// PIDs has those of the replicas that run as processes.
func (o *Offramp) PIDs() (pids []int) {
	if p, ok := o.replicas.(*processes); ok {
		for _, r := range p.all {
			if running := r.running.Load(); running != nil {
				pids = append(pids, running.PID())
			}
		}
	}
	return pids
}

// Reap takes the processes that have ended out of the fronts, and says how each did. They stay down until Restart.
func (o *Offramp) Reap() (ends []error) {
	if p, ok := o.replicas.(*processes); ok {
		for _, r := range p.all {
			if running := r.running.Load(); running != nil && running.Err() != nil {
				ends = append(ends, running.Err())
				r.running.Store(nil)
			}
		}
	}
	return ends
}

// Outage takes the API server away for so long.
func (st *Stage) Outage(ctx context.Context, length time.Duration) error {
	if err := st.ControlPlane.Outage(st.lifetime, length); err != nil || st.Offramp == nil { //nolint:contextcheck // the new server outlasts the step
		return err
	}
	// An API server that is starting refuses everyone, until it has read the roles.
	st.Offramp.Changed.Store(true)
	_, err := st.Offramp.Revive(ctx)
	return err
}

// SlowAPI makes each of offramp's later calls to the API server, but for its watches, take so long.
func (st *Stage) SlowAPI(delay time.Duration) error {
	switch {
	case st.apiProxy != nil:
		st.apiProxy.SlowCalls(delay)
	case st.Offramp != nil && delay > 0:
		return errors.New("offramp calls the API server directly, since the scenario that it was started with has no slowAPI step")
	}
	return nil
}

// awaitLeader returns the address of its API.
func awaitLeader(ctx context.Context, among replicas) (leader string, err error) {
	err = sandbox.Eventually(ctx, startLimit, func(ctx context.Context) error {
		for _, address := range among.ready(ctx, apiPort) {
			if metrics, _ := get(ctx, address, "/metrics"); strings.Contains(metrics, "\nofframp_leader 1\n") {
				leader = address
				return nil
			}
		}
		return errors.New("no replica of offramp leads")
	})
	return leader, err
}

func get(ctx context.Context, address, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
	if err != nil {
		return "", err
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, bytes.TrimSpace(body))
	}
	return string(body), err
}
