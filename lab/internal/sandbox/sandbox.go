// Package sandbox owns what one lab takes from the machine: processes, a
// temporary directory and ports. All of it is given back when the lab ends,
// even if it ends by SIGKILL.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// The kernel closes the lab's end of a pipe however the lab ends. The anchor
// then kills its own process group, which every process of the lab has joined.
// That closes the sweeper's pipe in turn. The sweeper tries again because a
// dying process may still add a file.
const (
	anchorScript  = `trap '' HUP INT TERM; read -r _; kill -s KILL 0`
	sweeperScript = `trap '' HUP INT TERM; read -r _; [ -f "$1/` + sweepFile + `" ] && sh "$1/` + sweepFile + `"; for _ in 1 2 3 4 5; do rm -rf "$1" && exit; sleep 1; done`
	sweepFile     = "sweep.sh"
)

// ParentVariable names the directory for the sandboxes of a lab that runs inside another's.
const ParentVariable = "OFFRAMP_LAB_PARENT"

// Sandbox is one lab's share of the machine.
type Sandbox struct {
	dir      string
	anchor   *exec.Cmd
	sweeper  *exec.Cmd
	lifeline io.Closer
	ports    portBlock
}

// New makes a sandbox. The caller must Close it.
func New() (*Sandbox, error) {
	dir, err := os.MkdirTemp(os.Getenv(ParentVariable), "offramp-lab-")
	if err != nil {
		return nil, fmt.Errorf("make the lab's directory: %w", err)
	}
	s := &Sandbox{dir: dir}
	if err := errors.Join(os.Mkdir(s.Path("logs"), 0o700), s.startJanitor()); err != nil {
		s.Close()
		return nil, fmt.Errorf("set up the lab's clean-up: %w", err)
	}
	return s, nil
}

//nolint:noctx,gosec // fixed scripts that must outlive every context
func (s *Sandbox) startJanitor() error {
	anchor, sweeper := exec.Command("sh", "-c", anchorScript), exec.Command("sh", "-c", sweeperScript, "sweeper", s.dir)
	anchor.SysProcAttr, sweeper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}, &syscall.SysProcAttr{Setpgid: true}
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _, _ = reader.Close(), writer.Close() }()
	anchor.Stdout, sweeper.Stdin = writer, reader
	if s.lifeline, err = anchor.StdinPipe(); err != nil {
		return err
	}
	if err := anchor.Start(); err != nil {
		return err
	}
	s.anchor = anchor
	if err := sweeper.Start(); err != nil {
		return err
	}
	s.sweeper = sweeper
	return nil
}

// Path names a file in the sandbox's directory.
func (s *Sandbox) Path(elements ...string) string {
	return filepath.Join(append([]string{s.dir}, elements...)...)
}

// Write writes a file in the sandbox's directory and returns its path.
func (s *Sandbox) Write(name string, content []byte) (string, error) {
	path := s.Path(name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return path, os.WriteFile(path, content, 0o600)
}

// SweepWith has a shell script run once the sandbox's processes have been killed, however the lab ends.
func (s *Sandbox) SweepWith(script []byte) error {
	_, err := s.Write(sweepFile, script)
	return err
}

// LogPath names the log with the given name.
func (s *Sandbox) LogPath(name string) string { return s.Path("logs", name+".log") }

// OpenLog opens the log with the given name for appending.
func (s *Sandbox) OpenLog(name string) (*os.File, error) {
	return os.OpenFile(s.LogPath(name), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
}

// KeepLogs copies the logs to a directory that outlives the sandbox.
func (s *Sandbox) KeepLogs() (string, error) {
	dir, err := os.MkdirTemp("", "offramp-logs-")
	if err != nil {
		return "", err
	}
	return dir, os.CopyFS(dir, os.DirFS(s.Path("logs")))
}

// Command returns a command that ends with ctx or with the sandbox, whichever is first.
func (s *Sandbox) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...) //nolint:gosec // running programs is the lab's job
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: s.anchor.Process.Pid}
	// A killed command's children may keep its output open.
	cmd.WaitDelay = 2 * time.Second
	return cmd
}

// Close kills the sandbox's processes and removes its directory.
func (s *Sandbox) Close() {
	if s.anchor != nil {
		_ = s.lifeline.Close()
		_ = s.anchor.Wait()
	}
	if s.sweeper != nil {
		_ = s.sweeper.Wait()
	}
	_ = os.RemoveAll(s.dir)
	s.ports.release()
}
