// Package realnode runs real kubelets, containerd and kube-proxy. The whole lab
// first moves to a site: namespaces of its own, with a bridge and no way out.
// Each node is a further set of namespaces inside that.
package realnode

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
)

// Gateway is the site's own address, which nodes and pods can reach.
const Gateway = "10.50.0.1"

const (
	scriptFile   = "namespaces.sh"
	rootVariable = "OFFRAMP_LAB_DEBIAN"
	// maxNodes is the most that a scenario can ask for, with room for foreign ones.
	maxNodes = 60
	// exitPatience is how long an interrupted lab gets to sum up.
	exitPatience = 20 * time.Second
)

var (
	//go:embed namespaces.sh
	namespacesScript []byte
	//go:embed sweep.sh
	sweepScript []byte
)

// Inside reports whether this process runs in a site.
func Inside() bool { return os.Getenv(rootVariable) != "" }

// NetworkFile names a file that holds the path, for processes outside, of the site's network namespace.
func NetworkFile() string { return filepath.Join(os.Getenv(sandbox.ParentVariable), "network") }

// WithSite returns a context that ends when the lab outside the site is interrupted.
func WithSite(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel(errors.New("interrupted"))
	}()
	return ctx
}

// Needs are the programs that a site's nodes get.
type Needs struct {
	Proxy      scenario.Proxy
	Kubernetes binaries.Version
	// Earlier is a commit of offramp's, whose image they have beside the checkout's. It may be empty.
	Earlier string
}

// Enter runs this program again, with the same arguments, in a new site, and returns its exit code.
func Enter(ctx context.Context, needs Needs, progress binaries.Progress) (int, error) {
	box, err := sandbox.New()
	if err != nil {
		return 0, err
	}
	defer box.Close()
	env, err := prepare(ctx, box, needs, progress)
	if err != nil {
		return 0, err
	}
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	cmd := box.Command(ctx, "sh", append([]string{box.Path(scriptFile), "site", self}, os.Args[1:]...)...)
	// Through pipes, since its process group may not write to a terminal.
	cmd.Env, cmd.Stdout, cmd.Stderr = env, struct{ io.Writer }{os.Stdout}, struct{ io.Writer }{os.Stderr}
	interrupt, err := cmd.StdinPipe()
	if err != nil {
		return 0, err
	}
	cmd.Cancel, cmd.WaitDelay = interrupt.Close, exitPatience
	if err = cmd.Run(); cmd.ProcessState == nil || !cmd.ProcessState.Exited() {
		return 0, fmt.Errorf("run the lab in namespaces of its own: %w", err)
	}
	return cmd.ProcessState.ExitCode(), nil
}

// prepare does all that needs the network, and returns the site's environment.
func prepare(ctx context.Context, box *sandbox.Sandbox, needs Needs, progress binaries.Progress) ([]string, error) {
	hierarchies, err := checkMachine(ctx, filepath.Base(box.Path()))
	if err != nil {
		return nil, fmt.Errorf("real nodes cannot run here: %w; use --nodes sim", err)
	}
	kubelet, err := binaries.Kubelet(ctx, needs.Kubernetes, progress)
	if err != nil {
		return nil, err
	}
	root, err := binaries.Debian(ctx, progress)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(buildImages(ctx, box, root, progress), buildProxyImage(ctx, box, root, needs.Proxy, progress)); err != nil {
		return nil, err
	}
	if needs.Earlier != "" {
		if err := buildEarlierImage(ctx, box, needs.Earlier, progress); err != nil {
			return nil, err
		}
	}
	_, listErr := box.Write("hierarchies", []byte(hierarchies))
	_, scriptErr := box.Write(scriptFile, namespacesScript)
	return environment(box, kubelet, root), errors.Join(listErr, scriptErr, box.SweepWith(sweepScript))
}

func checkMachine(ctx context.Context, cgroup string) (hierarchies string, err error) {
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		return "", errors.New("they need Linux and root")
	}
	if output, err := exec.CommandContext(ctx, "unshare", "--net", "--mount", "--pid", "--cgroup", "--fork", "--mount-proc", "true").CombinedOutput(); err != nil {
		return "", fmt.Errorf("namespaces cannot be made (%w: %s)", err, strings.TrimSpace(string(output)))
	}
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", err
	}
	return listHierarchies(string(membership), cgroup)
}

// listHierarchies gives a line for each: its folder's name, its mount options, and a
// new cgroup below our own, so that whatever limits us limits the lab too.
func listHierarchies(membership, cgroup string) (list string, err error) {
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || fields[1] == "" {
			continue
		}
		name, options := fields[1], fields[1]
		if bare, named := strings.CutPrefix(name, "name="); named {
			name, options = bare, "none,"+options
		}
		list += fmt.Sprintf("%s %s %s\n", name, options, filepath.Join("/sys/fs/cgroup", name, fields[2], cgroup))
	}
	if !strings.Contains(list, "memory") {
		return "", errors.New("they need the cgroup v1 hierarchies, and this machine has only v2")
	}
	return list, nil
}

func environment(box *sandbox.Sandbox, kubelet, root string) []string {
	under := func(paths ...string) (found []string) {
		for _, path := range paths {
			matches, _ := filepath.Glob(filepath.Join(root, path))
			found = append(found, matches...)
		}
		return found
	}
	list := func(paths []string) string { return strings.Join(paths, string(filepath.ListSeparator)) }
	return append(os.Environ(),
		"PATH="+list(append(under("usr/bin", "usr/sbin", "bin", "sbin"), os.Getenv("PATH"), kubelet, "/usr/sbin", "/sbin")),
		"LD_LIBRARY_PATH="+list(under("usr/lib/*-linux-gnu", "lib/*-linux-gnu")),
		"XTABLES_LIBDIR="+list(under("usr/lib/*-linux-gnu/xtables")),
		rootVariable+"="+root, sandbox.ParentVariable+"="+box.Path(), fmt.Sprint("OFFRAMP_LAB_MAX_NODES=", maxNodes),
		// The site has no network. Whatever it builds has been downloaded.
		"GOPROXY=off",
	)
}
