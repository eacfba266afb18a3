// Command toolbox is the wget, timeout and wait-shutdown of simulated
// containers. Like BusyBox, it acts on the name it is called by. It is a
// program of its own because stop hooks start it every second, and the lab's
// binary is slow to start.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

func main() {
	name := filepath.Base(os.Args[0])
	err := run(context.Background(), name, os.Args[1:])
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		os.Exit(exit.ExitCode())
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, name string, args []string) error {
	switch name {
	case "wget":
		return wget(ctx, args)
	case "timeout":
		return timeout(ctx, args)
	case "wait-shutdown":
		return get(ctx, os.Getenv("LAB_WAIT_SHUTDOWN_URL"))
	}
	return errors.New("call this program as wget, timeout or wait-shutdown")
}

func wget(ctx context.Context, args []string) error {
	if len(args) > 0 {
		switch strings.Join(args[:len(args)-1], " ") {
		case "-q -O -", "-q -O-", "-qO -", "-qO-":
			return get(ctx, args[len(args)-1])
		}
	}
	return errors.New("the lab knows only: wget -q -O - URL")
}

func get(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil) //nolint:gosec // dialLoopback bounds it
	if err != nil {
		return err
	}
	client := http.Client{Transport: &http.Transport{DialContext: dialLoopback}}
	response, err := client.Do(request) //nolint:gosec // dialLoopback bounds it
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("server returned error: %s", response.Status)
	}
	_, err = io.Copy(os.Stdout, response.Body)
	return err
}

// dialLoopback takes no names, so that a pod's hook cannot even cause a DNS query.
func dialLoopback(ctx context.Context, network, address string) (net.Conn, error) {
	if host, _, err := net.SplitHostPort(address); err != nil || !net.ParseIP(host).IsLoopback() {
		return nil, errors.New("simulated containers reach only loopback addresses")
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

func timeout(ctx context.Context, args []string) error {
	if len(args) < 2 {
		return errors.New("the lab knows only: timeout SECONDS COMMAND")
	}
	limit, err := time.ParseDuration(args[0] + "s")
	if err != nil {
		return fmt.Errorf("invalid number %q", args[0])
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	cmd := exec.CommandContext(ctx, args[1], args[2:]...) //nolint:gosec // running the command is the point
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd.Run()
}
