package stage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"time"
)

var errNoProcesses = errors.New("that needs offramp as a process; pass --nodes sim")

// Usage is what a process has taken so far.
type Usage struct {
	CPU                  time.Duration
	ResidentMiB, PeakMiB float64
}

var memoryLine = regexp.MustCompile(`(?m)^Vm(?:HWM|RSS):\s*(\d+) kB$`)

// Usage is that of the first replica, as Linux reports it.
func (o *Offramp) Usage() (u Usage, err error) {
	p, ok := o.replicas.(*processes)
	if !ok || p.all[0].running.Load() == nil {
		return u, errNoProcesses
	}
	return UsageOf(p.all[0].running.Load().PID())
}

// UsageOf is that of any of the lab's processes.
func UsageOf(pid int) (u Usage, err error) {
	dir := fmt.Sprint("/proc/", pid)
	status, statusErr := os.ReadFile(dir + "/status") //nolint:gosec // our own process's
	stat, statErr := os.ReadFile(dir + "/stat")       //nolint:gosec // our own process's
	memory, fields := memoryLine.FindAllSubmatch(status, 2), bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	const userTime, systemTime, tick = 11, 12, 10 * time.Millisecond
	if len(memory) < 2 || len(fields) <= systemTime {
		return u, errors.Join(statusErr, statErr, errors.New("measuring a process needs Linux"))
	}
	number := func(text []byte) float64 {
		n, _ := strconv.ParseFloat(string(text), 64)
		return n
	}
	return Usage{CPU: time.Duration(number(fields[userTime])+number(fields[systemTime])) * tick, PeakMiB: number(memory[0][1]) / 1024, ResidentMiB: number(memory[1][1]) / 1024}, nil
}

// Profile returns one of the first replica's Go profiles, such as "heap" or "profile?seconds=30".
func (o *Offramp) Profile(ctx context.Context, name string) (string, error) {
	p, ok := o.replicas.(*processes)
	if !ok {
		return "", errNoProcesses
	}
	return get(ctx, p.all[0].addresses[profilePort], "/debug/pprof/"+name)
}
