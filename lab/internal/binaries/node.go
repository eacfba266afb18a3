package binaries

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

var debianPackages = []string{
	"containerd", "runc", "containernetworking-plugins", "nginx", "busybox-static", "tini", "iptables", "nftables", "conntrack", "iproute2",
}

// Kubelet returns the folder of kubelet and kube-proxy.
func Kubelet(ctx context.Context, version Version, progress Progress) (string, error) {
	if version == sourceVersion {
		return "", fmt.Errorf("conda-forge has no kubelet %s; pass --nodes sim", version)
	}
	if path, err := exec.LookPath("kubelet"); err == nil && version == "" {
		return filepath.Dir(path), nil
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		return "", errors.New("real nodes need kubelet and kube-proxy; put them on PATH, or install micromamba")
	}
	wanted := string(cmp.Or(version, condaVersion))
	return Conda(ctx, "kubelet-"+wanted, progress, "kubernetes-node="+wanted)
}

// Debian returns a tree with the rest of a node's programs, and the libraries that
// this machine lacks. They are only unpacked, so no service starts and apt's state is not touched.
func Debian(ctx context.Context, progress Progress) (string, error) {
	const links = `for name in iptables ip6tables; do for suffix in '' -save -restore; do ln -sf xtables-nft-multi "$2/usr/sbin/$name$suffix"; done; done`
	return fromDebian(ctx, "debian", progress, debianPackages, links)
}

// Prometheus returns the folder of prometheus and promtool.
func Prometheus(ctx context.Context, progress Progress) (string, error) {
	root, err := fromDebian(ctx, "prometheus", progress, []string{"prometheus"}, "")
	return filepath.Join(root, "usr", "bin"), err
}

// fromDebian runs a script afterwards, with the tree as $2.
func fromDebian(ctx context.Context, name string, progress Progress, packages []string, afterwards string) (string, error) {
	if _, err := exec.LookPath("apt-get"); err != nil {
		return "", fmt.Errorf("%s comes from Debian's packages; run this on Debian", packages[0])
	}
	dir, err := once(ctx, name, progress, func(dir string) error {
		progress("Downloading " + strings.Join(packages, ", ") + " from Debian, once.")
		downloads := filepath.Join(dir, "downloads")
		if err := os.MkdirAll(filepath.Join(downloads, "partial"), 0o750); err != nil {
			return err
		}
		apt := []string{
			"-qq", "-o", "Dir::State::lists=" + downloads, "-o", "Dir::Cache::archives=" + downloads, "-o", "Dir::Cache::pkgcache=", "-o", "Dir::Cache::srcpkgcache=",
			"-o", "Debug::NoLocking=true", "-o", "APT::Sandbox::User=root", "-o", "Acquire::Retries=3",
		}
		// One broken source of the machine's must not matter, so only the download decides.
		updateErr := runTool(ctx, progress, "reading Debian's index", nil, "apt-get", append(apt, "update")...)
		install := slices.Concat(apt, []string{"install", "--yes", "--download-only", "--reinstall", "--no-install-recommends"}, packages)
		if err := runTool(ctx, progress, "downloading from Debian", nil, "apt-get", install...); err != nil {
			return errors.Join(updateErr, err)
		}
		unpack := `for package in "$1"/*.deb; do dpkg -x "$package" "$2"; done; rm -r "$1"; ` + afterwards
		return runTool(ctx, progress, "unpacking", nil, "sh", "-ec", unpack, "unpack", downloads, filepath.Join(dir, "root"))
	})
	return filepath.Join(dir, "root"), err
}

// Ingressd builds the controller of the lab's ingress image.
func Ingressd(ctx context.Context, progress Progress) (string, error) {
	return build(ctx, progress, "ingressd", "./lab/internal/ingressd")
}

// Source returns the tree of a commit of offramp's, or the checkout if none is given.
func Source(ctx context.Context, commit string, progress Progress) (string, error) {
	checkout, err := Checkout()
	if err != nil || commit == "" {
		return checkout, err
	}
	return once(ctx, "commit-"+commit, progress, func(dir string) error {
		const export = `mkdir "$3" && git -C "$1" archive --output "$3/tar" "$2" && tar -xf "$3/tar" -C "$3" && rm "$3/tar"`
		return runTool(ctx, progress, "exporting commit "+commit, nil, "sh", "-c", export, "export", checkout, commit, dir)
	})
}

// Image builds the image of that Source as make image does, for this machine only, into a folder.
func Image(ctx context.Context, commit string, progress Progress, reference, dir string) error {
	checkout, err := Source(ctx, commit, progress)
	if err != nil {
		return err
	}
	return runTool(ctx, progress, "building offramp's image", []string{"GOWORK=off", "TMPDIR=" + dir}, "go", "-C", filepath.Join(checkout, "tools", "release"),
		"run", ".", "-arch", runtime.GOARCH, "-image", reference, "-out", dir, "image")
}

// Traefik returns the program's path.
func Traefik(ctx context.Context, progress Progress) (string, error) {
	const version = "3.7.1"
	dir, err := Conda(ctx, "traefik-"+version, progress, "traefik="+version)
	return filepath.Join(dir, "traefik"), err
}

// HAProxy returns a tree with the program, and the libraries that this machine lacks.
func HAProxy(ctx context.Context, progress Progress) (string, error) {
	return fromDebian(ctx, "haproxy", progress, []string{"haproxy"}, "")
}
