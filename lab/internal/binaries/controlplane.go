package binaries

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	condaVersion  = "1.34.3"
	sourceVersion = "1.37.2"

	// completeMark is written last, so that a half-finished install is never used.
	completeMark = ".complete"
)

// ControlPlane holds the paths of the Kubernetes programs.
type ControlPlane struct {
	Etcd, APIServer, ControllerManager, Scheduler, Kubectl string
	// Origin says where they came from.
	Origin string
}

type program struct {
	name, mainPackage string
	path              *string
}

func (c *ControlPlane) programs() []program {
	return []program{
		{"kube-apiserver", "k8s.io/kubernetes/cmd/kube-apiserver", &c.APIServer},
		{"kube-controller-manager", "k8s.io/kubernetes/cmd/kube-controller-manager", &c.ControllerManager},
		{"kube-scheduler", "k8s.io/kubernetes/cmd/kube-scheduler", &c.Scheduler},
		{"kubectl", "k8s.io/kubernetes/cmd/kubectl", &c.Kubectl},
		{"etcd", "go.etcd.io/etcd/server/v3", &c.Etcd},
	}
}

// route is one way to fill a cache directory's bin with the programs.
type route struct {
	dirName, origin string
	install         func(ctx context.Context, dir string, progress Progress) error
}

var (
	condaRoute  = condaRouteTo(condaVersion)
	sourceRoute = route{"source-" + sourceVersion, "Go modules", buildFromSource}
)

func condaRouteTo(version string) route {
	return route{"conda-forge-" + version, "conda-forge", func(ctx context.Context, dir string, progress Progress) error {
		return conda(ctx, dir, progress, "kubernetes-server="+version, "kubernetes-client="+version, "etcd")
	}}
}

// Version is one of Kubernetes, as in 1.30 or 1.30.14. Empty is whichever is at hand. It is a flag's value.
type Version string

var versionText = regexp.MustCompile(`^v?(1\.[0-9]{2}(\.[0-9]{1,2})?)$`)

// Set takes a leading v too.
func (v *Version) Set(text string) error {
	parts := versionText.FindStringSubmatch(text)
	if parts == nil {
		return errors.New("write a version such as 1.30")
	}
	*v = Version(parts[1])
	// A pinned version has been tried, and may be in the cache.
	for _, pinned := range []Version{condaVersion, sourceVersion} {
		if strings.HasPrefix(string(pinned), parts[1]+".") {
			*v = pinned
		}
	}
	return nil
}

func (v *Version) String() string { return string(*v) }

// Type is for the flag's help.
func (*Version) Type() string { return "version" }

// FindControlPlane builds the newest version from Go modules, and takes any other from conda-forge.
func FindControlPlane(ctx context.Context, version Version, progress Progress) (ControlPlane, error) {
	switch version {
	case "":
		return anyControlPlane(ctx, progress)
	case sourceVersion:
		return sourceRoute.fill(ctx, progress)
	}
	return condaRouteTo(string(version)).fill(ctx, progress)
}

// anyControlPlane takes the programs from KUBEBUILDER_ASSETS, PATH or the
// cache. Failing that it installs them with micromamba, or else builds them.
func anyControlPlane(ctx context.Context, progress Progress) (ControlPlane, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		found, missing := inDir(dir, "KUBEBUILDER_ASSETS")
		if len(missing) == 0 {
			return found, nil
		}
		progress(fmt.Sprintf("KUBEBUILDER_ASSETS lacks %s, so it is not used.", strings.Join(missing, ", ")))
	}
	if found, ok := onPath(); ok {
		return found, nil
	}
	for _, r := range []route{condaRoute, sourceRoute} {
		if found, ok := r.cached(); ok {
			return found, nil
		}
	}
	if _, err := exec.LookPath("micromamba"); err == nil {
		found, err := condaRoute.fill(ctx, progress)
		if err == nil || ctx.Err() != nil {
			return found, err
		}
		progress(fmt.Sprintf("micromamba failed, so the programs will be built instead: %v", err))
	}
	return sourceRoute.fill(ctx, progress)
}

func inDir(dir, origin string) (found ControlPlane, missing []string) {
	found.Origin = origin
	dir, _ = filepath.Abs(dir)
	for _, p := range found.programs() {
		var err error
		if *p.path, err = exec.LookPath(filepath.Join(dir, p.name)); err != nil {
			missing = append(missing, p.name)
		}
	}
	return found, missing
}

// onPath prefers the programs beside kube-apiserver: an earlier kubectl on PATH may be of any age.
func onPath() (ControlPlane, bool) {
	server, err := exec.LookPath("kube-apiserver")
	if err != nil {
		return ControlPlane{}, false
	}
	found, _ := inDir(filepath.Dir(server), "PATH")
	for _, p := range found.programs() {
		if *p.path != "" {
			continue
		}
		if *p.path, err = exec.LookPath(p.name); err != nil {
			return ControlPlane{}, false
		}
	}
	return found, true
}

func (r route) cached() (ControlPlane, bool) {
	dir, err := cachePath(r.dirName)
	if err != nil {
		return ControlPlane{}, false
	}
	if _, err := os.Stat(filepath.Join(dir, completeMark)); err != nil {
		return ControlPlane{}, false
	}
	found, missing := inDir(filepath.Join(dir, "bin"), r.origin)
	return found, len(missing) == 0
}

func (r route) fill(ctx context.Context, progress Progress) (ControlPlane, error) {
	dir, err := once(ctx, r.dirName, progress, func(dir string) error { return r.install(ctx, dir, progress) })
	if err != nil {
		return ControlPlane{}, err
	}
	found, missing := inDir(filepath.Join(dir, "bin"), r.origin)
	if len(missing) > 0 {
		return ControlPlane{}, fmt.Errorf("%s did not provide %s", r.origin, strings.Join(missing, ", "))
	}
	return found, nil
}

func buildFromSource(ctx context.Context, dir string, progress Progress) error {
	checkout, err := Checkout()
	if err != nil {
		return err
	}
	progress("Building Kubernetes " + sourceVersion + " and etcd from Go modules, once. On 2 cores this takes over 10 minutes, most of it for the first program.")
	programs := new(ControlPlane).programs()
	for i, p := range programs {
		doing := fmt.Sprintf("building %s (%d of %d)", p.name, i+1, len(programs))
		progress("Now " + doing + ".")
		err := runTool(ctx, progress, doing, []string{"CGO_ENABLED=0", "GOWORK=off"}, "go", "-C", filepath.Join(checkout, "tools", "controlplane"),
			"build", "-buildvcs=false", "-ldflags", sourceLinkerFlags(), "-o", filepath.Join(dir, "bin", p.name), p.mainPackage)
		if err != nil {
			return err
		}
	}
	return nil
}

// sourceLinkerFlags stamps the version, which the programs parse when they start.
func sourceLinkerFlags() string {
	parts := strings.Split(sourceVersion, ".")
	return fmt.Sprintf("-s -w -X %[1]s.gitVersion=v%[2]s -X %[1]s.gitMajor=%[3]s -X %[1]s.gitMinor=%[4]s",
		"k8s.io/component-base/version", sourceVersion, parts[0], parts[1])
}
