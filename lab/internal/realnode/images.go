package realnode

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

// The images that every node has. Nothing can be pulled.
const (
	OfframpRepository = "localhost/offramp"
	OfframpTag        = "lab"
	PauseImage        = "localhost/pause:lab"
	ingressImage      = "localhost/ingress-nginx:lab"
	plainImage        = "localhost/plain-proxy:lab"
)

// Like ingress-nginx's, it delays nothing: it sends SIGTERM at once, and waits for nginx to be gone.
const waitShutdown = `#!/bin/sh
kill -TERM 1
while pidof nginx >/dev/null; do sleep 0.2; done
`

var library = regexp.MustCompile(`(/\S+) \(0x`)

// files is an image's one layer.
type files struct {
	tarball bytes.Buffer
	archive *tar.Writer
	seen    map[string]bool
	err     error
	// stopSignal is empty for SIGTERM.
	stopSignal string
}

func newFiles() *files {
	f := &files{seen: map[string]bool{}}
	f.archive = tar.NewWriter(&f.tarball)
	return f
}

func (f *files) add(header tar.Header, content []byte) {
	if f.seen[header.Name] {
		return
	}
	f.seen[header.Name], header.Size = true, int64(len(content))
	f.err = errors.Join(f.err, f.archive.WriteHeader(&header))
	_, err := f.archive.Write(content)
	f.err = errors.Join(f.err, err)
}

func (f *files) write(name, content string) {
	f.add(tar.Header{Name: name, Mode: 0o755}, []byte(content))
}

func (f *files) copy(name, from string) {
	content, err := os.ReadFile(from) //nolint:gosec // a program or its library
	f.err = errors.Join(f.err, err)
	f.add(tar.Header{Name: strings.TrimPrefix(name, "/"), Mode: 0o755}, content)
}

func (f *files) addBusyBox(root string) {
	paths, _ := filepath.Glob(filepath.Join(root, "*", "busybox"))
	paths = append(paths, filepath.Join(root, "usr", "bin", "busybox"))
	f.copy("bin/busybox", paths[0])
	for _, name := range []string{"sh", "sleep", "date", "timeout", "wget", "kill", "pidof", "cat", "ls", "ps"} {
		f.add(tar.Header{Name: "bin/" + name, Typeflag: tar.TypeSymlink, Linkname: "busybox"}, nil)
	}
}

// addProgram adds its libraries too, from the machine or from a tree of Debian's packages.
func (f *files) addProgram(ctx context.Context, box *sandbox.Sandbox, root, name, program string) {
	f.copy(name, program)
	ldd := box.Command(ctx, "ldd", program)
	ldd.Env = environment(box, "", root)
	// It fails for a static program, which needs nothing.
	output, _ := ldd.Output()
	for _, match := range library.FindAllStringSubmatch(string(output), -1) {
		f.copy(strings.TrimPrefix(match[1], root), match[1])
	}
}

func buildImages(ctx context.Context, box *sandbox.Sandbox, root string, progress binaries.Progress) error {
	ingressd, err := binaries.Ingressd(ctx, progress)
	if err != nil {
		return err
	}
	pause, ingress, plain := newFiles(), newFiles(), newFiles()
	pause.addBusyBox(root)
	ingress.addBusyBox(root)
	ingress.write("wait-shutdown", waitShutdown)
	ingress.write("etc/passwd", "root:x:0:0::/:\nnobody:x:65534:65534::/:\n")
	ingress.write("etc/group", "root:x:0:\nnogroup:x:65534:\n")
	ingress.add(tar.Header{Name: "tmp/", Mode: 0o1777}, nil)
	ingress.addProgram(ctx, box, root, "nginx-ingress-controller", ingressd)
	ingress.addProgram(ctx, box, root, "bin/nginx", filepath.Join(root, "usr", "sbin", "nginx"))
	plain.addProgram(ctx, box, root, "plain-proxy", ingressd)
	// As process 1, sleep itself would ignore SIGTERM.
	const idle = `["sh", "-c", "trap exit TERM; sleep 2147483647 & wait"]`
	if err := errors.Join(pause.save(box, "pause", PauseImage, idle), ingress.save(box, "ingress", ingressImage, "[]"), plain.save(box, "plain", plainImage, `["/plain-proxy"]`)); err != nil {
		return fmt.Errorf("build the lab's images: %w", err)
	}
	progress("Building offramp's image.")
	return binaries.Image(ctx, "", progress, OfframpRepository+":"+OfframpTag, box.Path("images"))
}

// buildEarlierImage tags it with its commit.
func buildEarlierImage(ctx context.Context, box *sandbox.Sandbox, commit string, progress binaries.Progress) error {
	progress("Building the image of commit " + commit + ".")
	dir := box.Path("earlier")
	if err := errors.Join(os.Mkdir(dir, 0o750), binaries.Image(ctx, commit, progress, OfframpRepository+":"+commit, dir)); err != nil {
		return err
	}
	return os.Rename(filepath.Join(dir, "offramp-image.tar"), box.Path("images", "earlier.tar"))
}

// save writes the archive that docker save would.
func (f *files) save(box *sandbox.Sandbox, file, reference, command string) error {
	err := errors.Join(f.err, f.archive.Close())
	image := newFiles()
	image.write("layer.tar", f.tarball.String())
	image.write("config.json", fmt.Sprintf(`{"os": "linux", "architecture": %q, "config": {"Cmd": %s, "StopSignal": %q, "Env": ["PATH=/bin"]}, "rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`,
		runtime.GOARCH, command, f.stopSignal, sha256.Sum256(f.tarball.Bytes())))
	image.write("manifest.json", fmt.Sprintf(`[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, reference))
	if err := errors.Join(err, image.err, image.archive.Close()); err != nil {
		return err
	}
	_, err = box.Write(filepath.Join("images", file+".tar"), image.tarball.Bytes())
	return err
}
