package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/cli/probe"
	"github.com/offramp-dev/offramp/internal/status/view"
)

// The exit codes of probe, beside 0 for no drop.
const (
	exitDropped       = 1
	exitNoProbe       = 2
	exitCommandFailed = 3
)

type probeRun struct {
	operator
	config                  probe.Config
	headers                 []string
	insecure, asJSON        bool
	duration, before, after time.Duration
}

// probeReport is what --json prints.
type probeReport struct {
	URL string `json:"url"`
	probe.Counts
	Seconds  float64        `json:"seconds"`
	OK       bool           `json:"ok"`
	Problem  string         `json:"problem,omitempty"`
	Lag      *probe.Lag     `json:"lag,omitempty"`
	Timeline []probe.Second `json:"timeline"`
	Marks    []probe.Mark   `json:"marks"`
}

func probeCommand() *cobra.Command {
	var p probeRun
	cmd := &cobra.Command{
		Use: "probe URL [-- COMMAND...]", Short: "Send steady traffic while a command runs, and count what is dropped",
		Long: "Send GET requests at a steady rate, with no retries, while a command runs. Dropped is a failed connection, " +
			"a timeout, a 5xx or a cut response.\n" +
			"The exit code is 1 if a request was dropped, 2 if nothing could be measured, and 3 if the command failed.",
		Example: "  offramp probe https://shop.example.com/healthz -- sh -c 'kubectl rollout restart deploy/ingress && " +
			"kubectl rollout status deploy/ingress'",
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash != 1 && (dash >= 0 || len(args) != 1) {
				return errors.New("probe takes one URL, and then any command after --")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 && !cmd.Flags().Changed("duration") {
				p.duration = time.Hour
			}
			if err := p.aim(args[0], len(args) > 1); err != nil {
				return err
			}
			report, verdict := p.run(cmd, args[1:])
			if report == nil {
				return verdict
			}
			report.URL = args[0]
			return cmp.Or(p.printReport(cmd.OutOrStdout(), report), verdict)
		},
	}
	p.register(cmd)
	set := cmd.Flags()
	set.IntVar(&p.config.Rate, "rate", 60, "requests a second, up to 1000; half of them reuse a connection")
	set.DurationVar(&p.duration, "duration", time.Minute,
		"how long to send, up to 6h; with a command, the most that it may take (then 1h)")
	set.DurationVar(&p.before, "before", 2*time.Second, "how long to send before the command")
	set.DurationVar(&p.after, "after", 10*time.Second, "how long to go on after it")
	set.DurationVar(&p.config.Timeout, "timeout", 5*time.Second, "the limit of one request, up to 30s")
	set.StringVar(&p.config.SlowPath, "slow-path", "", "a `path` whose response takes a while, for one request in 12")
	set.StringArrayVarP(&p.headers, "header", "H", nil, "a further `header`, such as 'Host: shop.example.com'")
	set.BoolVarP(&p.insecure, "insecure", "k", false, "accept any certificate")
	set.StringVar(&p.config.BackendHeader, "measure-settle", "", "measure for how long the backend that the command "+
		"deregisters gets new connections; this response `header` names each backend")
	set.BoolVar(&p.asJSON, "json", false, "print one JSON object")
	return failsWith(exitNoProbe, cmd)
}

func (p *probeRun) aim(address string, hasCommand bool) error {
	const longest = 6 * time.Hour
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	target, err := url.Parse(address)
	switch c := p.config; {
	case err != nil || target.Hostname() == "" || target.Scheme != "http" && target.Scheme != "https" ||
		target.User != nil:
		return errors.New("the URL must be like https://HOST/PATH; send any credentials with --header")
	case c.Rate < 1 || c.Rate > 1000:
		return fmt.Errorf("--rate cannot be %d; write from 1 to 1000", c.Rate)
	case p.duration < time.Second || p.duration > longest:
		return fmt.Errorf("--duration cannot be %s; write from 1s to 6h", p.duration)
	case p.before < 0 || p.after < 0 || p.before > time.Hour || p.after > time.Hour:
		return errors.New("--before and --after take from 0s to 1h")
	case c.Timeout < 10*time.Millisecond || c.Timeout > 30*time.Second:
		return fmt.Errorf("--timeout cannot be %s; write from 10ms to 30s", c.Timeout)
	case c.SlowPath != "" && (c.SlowPath[0] != '/' ||
		strings.ContainsFunc(c.SlowPath, func(r rune) bool { return r <= ' ' })):
		return fmt.Errorf("--slow-path cannot be %q; write a path such as /slow", c.SlowPath)
	case c.BackendHeader != "" && !hasCommand:
		return errors.New("--measure-settle needs a command that deregisters a target; give it after --")
	}
	p.config.Address = net.JoinHostPort(target.Hostname(),
		cmp.Or(target.Port(), map[string]string{"http": "80", "https": "443"}[target.Scheme]))
	p.config.Path, p.config.Header = strings.ReplaceAll(target.RequestURI(), " ", "%20"),
		http.Header{"Host": {target.Host}, "User-Agent": {"offramp-probe"}}
	if err := p.setHeaders(); err != nil {
		return err
	}
	if target.Scheme == "https" {
		host := url.URL{Host: p.config.Header.Get("Host")}
		//nolint:gosec // only if the user asks
		p.config.TLS = &tls.Config{ServerName: host.Hostname(), InsecureSkipVerify: p.insecure}
	}
	return nil
}

// run returns no report if it did not begin. It runs no command against a URL that fails already.
func (p *probeRun) run(cmd *cobra.Command, command []string) (*probeReport, error) {
	ctx := cmd.Context()
	if err := probe.New(p.config).Try(ctx); err != nil && len(command) > 0 {
		return nil, fmt.Errorf("the URL fails before the command has run (%w); check it", err)
	}
	began := time.Now()
	timeline, backends := probe.NewTimeline(began), &probe.Backends{}
	p.config.OnResult = func(r probe.Result) {
		timeline.Add(r)
		backends.Add(r)
	}
	sender := probe.New(p.config)
	sending, stop := context.WithCancel(ctx)
	var sent sync.WaitGroup
	sent.Go(func() { sender.Run(sending) })
	marks, commandErr := p.meanwhile(cmd, command)
	end := time.Now()
	stop()
	sent.Wait()

	report := &probeReport{
		Counts: sender.Counts(), Seconds: math.Round(end.Sub(began).Seconds()*10) / 10, Timeline: timeline.Seconds(),
	}
	var verdict error
	switch {
	case commandErr != nil:
		verdict = exitError{exitCommandFailed, commandErr}
	case p.config.BackendHeader != "" && len(marks) > 0:
		// From the command's start, so that the lag is never too short.
		if lag, err := backends.Lag(marks[0].At, end); err != nil {
			verdict = err
		} else {
			report.Lag = &lag
		}
	}
	if verdict != nil {
		report.Problem = verdict.Error()
	}
	if report.Dropped > 0 {
		verdict = exitError{code: exitDropped}
	}
	report.OK, report.Marks = verdict == nil, append(marks, p.departureMarks(ctx, began)...)
	slices.SortStableFunc(report.Marks, func(a, b probe.Mark) int { return a.At.Compare(b.At) })
	return report, verdict
}

// meanwhile returns when it is time to stop sending.
// The command writes to standard error, which leaves standard output to the report.
func (p *probeRun) meanwhile(cmd *cobra.Command, command []string) (marks []probe.Mark, err error) {
	ctx, marks := cmd.Context(), []probe.Mark{}
	if len(command) == 0 {
		pause(ctx, p.duration)
		return marks, nil
	}
	if !pause(ctx, p.before) {
		return marks, errors.New("interrupted before the command")
	}
	running, cancel := context.WithTimeoutCause(ctx, p.duration, fmt.Errorf("it took over --duration, %s", p.duration))
	defer cancel()
	child := exec.CommandContext(running, command[0], command[1:]...) //nolint:gosec // the user's own command
	child.Stdin, child.Stdout, child.Stderr, child.WaitDelay = cmd.InOrStdin(), cmd.ErrOrStderr(), cmd.ErrOrStderr(),
		5*time.Second
	child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) }
	marks = append(marks, probe.Mark{At: time.Now().UTC(), Text: "The command begins."})
	err = child.Run()
	if marks = append(marks, probe.Mark{At: time.Now().UTC(), Text: "The command ends."}); err != nil &&
		!errors.Is(err, exec.ErrWaitDelay) {
		return marks, fmt.Errorf("the command failed: %w", cmp.Or(context.Cause(running), err))
	}
	pause(ctx, p.after)
	return marks, nil
}

// departureMarks is empty where there is no cluster to ask.
func (p *probeRun) departureMarks(ctx context.Context, since time.Time) (marks []probe.Mark) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	p.overrides.Timeout = "3s"
	if p.connect(ctx) != nil {
		return nil
	}
	s, _ := p.snapshot(ctx)
	for _, d := range s.OfDepartures(func(*v1alpha1.Departure) bool { return true }) {
		for i, m := range d.Timeline {
			if released := d.Release != nil && m.Reason == d.Release.Reason; m.At.After(since) &&
				(i == 0 || released || m.Reason == string(v1alpha1.ReasonObserved)) {
				marks = append(marks, probe.Mark{At: m.At, Text: view.Plain(d.Subject.String() + ": " + m.Message)})
			}
		}
	}
	return marks
}

func (p *probeRun) printReport(out io.Writer, r *probeReport) error {
	if p.asJSON {
		return json.NewEncoder(out).Encode(r)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s\nSent %d, dropped %d, in %.0f s.",
		probe.Draw(r.Timeline, r.Marks), r.Sent, r.Dropped, r.Seconds)
	for _, failure := range slices.Sorted(maps.Keys(r.DroppedBy)) {
		fmt.Fprintf(&text, " %s: %d.", failure, r.DroppedBy[failure])
	}
	if r.ReuseClosed > 0 {
		fmt.Fprintf(&text, "\n%d met a kept-alive connection that had been closed in good order. HTTP allows that, "+
			"so they are not dropped.", r.ReuseClosed)
	}
	if r.Lag != nil {
		fmt.Fprintf(&text, "\n%s got new connections for %.1f s after the command began. For this kind of balancer, use: "+
			"--settle %s", view.Plain(r.Lag.Backend), r.Lag.Seconds, r.Lag.Settle)
	}
	_, err := fmt.Fprintln(out, text.String())
	return err
}

func (p *probeRun) setHeaders() error {
	for _, header := range p.headers {
		name, value, found := strings.Cut(header, ":")
		if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("--header cannot be %.40q; write NAME: VALUE", name)
		}
		p.config.Header.Set(name, strings.TrimSpace(value))
	}
	return nil
}
