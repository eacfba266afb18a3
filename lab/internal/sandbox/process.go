package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// Process is a long-running program whose output goes to a log.
type Process struct {
	name   string
	log    string
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start starts a command made by Command, and appends its output to the log of the given name.
func (s *Sandbox) Start(name string, cmd *exec.Cmd) (*Process, error) {
	log, err := s.OpenLog(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	p := &Process{name: name, log: log.Name(), cmd: cmd, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Kill sends SIGKILL and waits for the exit.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}

// Stop sends SIGTERM and waits for the exit.
func (p *Process) Stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	<-p.exited
}

// Err is nil while the process runs. Afterwards it says how the process ended.
func (p *Process) Err() error {
	select {
	case <-p.exited:
	default:
		return nil
	}
	output, _ := os.ReadFile(p.log)
	text := strings.TrimSpace(string(output))
	return fmt.Errorf("%s ended (%s), last saying: %.400s", p.name, p.cmd.ProcessState, text[strings.LastIndexByte(text, '\n')+1:])
}

// Await waits until ready returns nil. It gives up at once if the process ends.
func (p *Process) Await(ctx context.Context, limit time.Duration, ready func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-p.exited:
			cancel()
		case <-ctx.Done():
		}
	}()
	err := Eventually(ctx, limit, ready)
	if ended := p.Err(); ended != nil {
		return ended
	}
	if err != nil {
		return fmt.Errorf("wait for %s: %w", p.name, err)
	}
	return nil
}
