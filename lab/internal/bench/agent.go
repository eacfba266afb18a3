package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

const (
	// ownNetwork is set for a lab that runs in a network namespace of its own.
	ownNetwork = "OFFRAMP_LAB_OWN_NETWORK"

	trackedConnections, newPerSecond = 100_000, 2000
	measuredFor                      = 30 * time.Second
	watchedAddress                   = "127.0.0.2"
)

// agent runs the built one on the kernel's own tables, and so only in a network namespace that the lab has made.
func (r *run) agent(ctx context.Context) error {
	if os.Getenv(ownNetwork) == "" {
		return r.inOwnNetwork(ctx, "agent")
	}
	if err := trackConnections(); err != nil {
		return err
	}
	st, err := start(ctx, "{nodes: 1, offramp: {agent: true}}", stage.Options{With: stage.WithOfframp, NoAgents: true})
	if err != nil {
		return err
	}
	defer st.Close()
	url, err := st.Cloud.ServeMetadata(ctx, st.InstanceID("node-1"))
	if err != nil {
		return err
	}
	agent, err := st.StartAgent(ctx, "node-1", url, "--witness")
	if err != nil {
		return err
	}
	rest, err := costOf(ctx, agent)
	if err != nil {
		return err
	}
	r.atMost("The agent at rest: CPU", rest.millicores, 5, "millicores")
	r.atMost("The agent at rest: resident memory", rest.resident, 30, "MiB")
	return errors.Join(r.busyAgent(ctx, st, agent), agent.Err())
}

func (r *run) inOwnNetwork(ctx context.Context, part string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "unshare", "--net", "sh", "-c", `ip link set lo up && exec "$@"`, "sh", self, "bench", part, "--json") //nolint:gosec // the lab itself
	var complaint strings.Builder
	cmd.Env, cmd.Stderr = append(os.Environ(), ownNetwork+"=1", "GOPROXY=off"), &complaint
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	output, err := cmd.Output()
	var rows []Row
	if err = errors.Join(err, json.Unmarshal(output, &rows)); err != nil {
		err = fmt.Errorf("run in a network namespace, which needs Linux and root: %w: %s", err, complaint.String())
	}
	for _, row := range rows {
		r.add(row)
	}
	return err
}

func costOf(ctx context.Context, process *sandbox.Process) (c cost, err error) {
	before, beforeErr := stage.UsageOf(process.PID())
	sleepErr := sandbox.Sleep(ctx, measuredFor)
	after, afterErr := stage.UsageOf(process.PID())
	c.millicores, c.resident, c.peak = 1000*(after.CPU-before.CPU).Seconds()/measuredFor.Seconds(), after.ResidentMiB, after.PeakMiB
	return c, errors.Join(beforeErr, sleepErr, afterErr)
}

// busyAgent is the worst case: every tracked connection is the watched target's, and a report is due all the time.
func (r *run) busyAgent(ctx context.Context, st *stage.Stage, agent *sandbox.Process) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", watchedAddress+":0")
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go answer(listener)
	callers := &callers{address: listener.Addr().String()}
	if err := callers.call(ctx, trackedConnections-newPerSecond*int(measuredFor/time.Second)/4, rate.Inf); err != nil {
		return err
	}
	var load errgroup.Group
	load.Go(func() error {
		return callers.call(ctx, newPerSecond*int((measuredFor+10*time.Second)/time.Second), newPerSecond)
	})
	w := &v1alpha1.Witness{
		ObjectMeta: metav1.ObjectMeta{Name: "busy", Labels: map[string]string{v1alpha1.WitnessNodeLabel: v1alpha1.WitnessNode("node-1")}},
		Spec: v1alpha1.WitnessSpec{NodeName: "node-1", Watches: []v1alpha1.Watch{{
			TargetRef: v1alpha1.TargetRef{Balancer: v1alpha1.BalancerRef{Kind: v1alpha1.KindNLB, ID: "busy"}, Target: v1alpha1.Target{ID: watchedAddress}},
			Address:   watchedAddress, Ports: []int32{int32(listener.Addr().(*net.TCPAddr).Port)}, CountsNew: true, Due: new(metav1.NowMicro()), //nolint:gosec // a port fits
		}}},
	}
	if err := errors.Join(sandbox.Sleep(ctx, 8*time.Second), st.Kube.Create(ctx, w)); err != nil {
		return err
	}
	tracked := trackedNow()
	busy, err := costOf(ctx, agent)
	if err = errors.Join(err, st.Kube.Get(ctx, client.ObjectKeyFromObject(w), w), load.Wait()); err != nil {
		return err
	}
	if len(w.Status.Reports) == 0 || !w.Status.Reports[0].Sighted {
		return fmt.Errorf("the agent has seen nothing: %s", w.Status.Problem)
	}
	report := w.Status.Reports[0]
	r.atMost("The agent watching a busy node: CPU", busy.millicores, 100, "millicores")
	r.note("The agent watching a busy node", fmt.Sprintf("%d to %d tracked connections, %.0f new ones a second, at most %.3g MiB",
		tracked, trackedNow(), float64(report.Arrivals)/w.Status.At.Sub(report.Since.Time).Seconds(), busy.peak))
	return nil
}

func trackedNow() int {
	text, _ := os.ReadFile("/proc/sys/net/netfilter/nf_conntrack_count")
	n, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return n
}

// answer closes first, so that each connection stays tracked for two minutes, and uses up no port of its caller.
func answer(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			_, _ = conn.Read(make([]byte, 1))
			_ = conn.Close()
		}()
	}
}

// callers give each connection a source address of its own, on loopback.
type callers struct {
	address string
	made    atomic.Uint32
}

func (c *callers) call(ctx context.Context, count int, perSecond rate.Limit) error {
	var all errgroup.Group
	all.SetLimit(16)
	for pace := rate.NewLimiter(perSecond, 100); count > 0 && pace.Wait(ctx) == nil; count-- {
		all.Go(func() error {
			n := c.made.Add(1)
			dialer := net.Dialer{Timeout: 5 * time.Second, LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 1+byte(n>>16), byte(n>>8), byte(n))}} //nolint:gosec // a byte at a time
			conn, err := dialer.DialContext(ctx, "tcp", c.address)
			if err != nil {
				return err
			}
			_, err = conn.Write([]byte{0})
			_, _ = conn.Read(make([]byte, 1))
			return errors.Join(err, conn.Close())
		})
	}
	return all.Wait()
}
