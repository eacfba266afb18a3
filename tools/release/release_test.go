package main

import (
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// smallCheckout has the real chart, and programs that do nothing.
func smallCheckout(t *testing.T) release {
	t.Helper()
	r := release{checkout: t.TempDir(), helm: os.Getenv("HELM"), systems: []string{"linux"}, architectures: []string{runtime.GOARCH}}
	if r.helm == "" {
		t.Skip("set HELM to helm's path, as make test does")
	}
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	t.Setenv("HELM_CONFIG_HOME", t.TempDir())
	t.Setenv("HELM_CACHE_HOME", t.TempDir())
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	if err := os.CopyFS(filepath.Join(r.checkout, "charts"), os.DirFS("../../charts")); err != nil {
		t.Fatal(err)
	}
	must(output(t.Context(), "sh", "-ec", `cd "$0"; echo 'module example.com/offramp' >go.mod; go mod edit -go=1.24
		for p in offramp offramp-agent; do mkdir -p cmd/$p; echo 'package main; func main() {}' >cmd/$p/main.go; done
		git init -q; git add .; git -c user.name=test -c user.email=test@example.com commit -qm first; git tag v0.9.0`, r.checkout))
	return r
}

func (r release) anew(t *testing.T) release {
	r.out, r.scratch = t.TempDir(), t.TempDir()
	return r
}

func TestAReleaseHasTheSameBytesEachTimeAndInstallsFromItsRegistry(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	host, r := strings.TrimPrefix(server.URL, "http://"), smallCheckout(t)
	image := must(name.NewTag(host + "/team/offramp:v0.1.0"))
	read := func(name string) string { return string(must(os.ReadFile(filepath.Join(r.out, "v0.1.0", name)))) } //nolint:gosec // the test's own

	var sums []string
	for _, r.push = range []bool{false, true} {
		r = r.anew(t)
		if err := r.release(t.Context(), "v0.1.0", host+"/team"); err != nil {
			t.Fatal(err)
		}
		if _, err := remote.Head(image); (err == nil) != r.push {
			t.Errorf("with push %t, the registry says %v", r.push, err)
		}
		sums = append(sums, read("SHA256SUMS"))
	}
	if sums[0] != sums[1] || strings.Count(sums[0], "\n") != 6 {
		t.Errorf("the checksums are\n%s\nand then\n%s", sums[0], sums[1])
	}
	rendered := must(output(t.Context(), r.helm, "template", "offramp", "oci://"+host+"/team/charts/offramp", "--plain-http", "--version", "0.1.0", "--set", "clusterName=prod"))
	archiveSum, _, _ := strings.Cut(sums[0], " ")
	for text, part := range map[string]string{
		rendered: image.Name(), read("offramp.yaml"): "\n    clusterName: \"\"\n", read("krew.yaml"): archiveSum, read("sbom.cdx.json"): "pkg:golang/example.com/offramp@v0.1.0",
	} {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.500s", part, text)
		}
	}
}

func TestAReleaseRefusesWhatItCouldNotBuildAgain(t *testing.T) {
	r := smallCheckout(t).anew(t)
	refuses := func(version, registry, why string) {
		t.Helper()
		if err := r.release(t.Context(), version, registry); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("%q in %q gives %v", version, registry, err)
		}
	}
	refuses("0.1.0", "localhost:1", "VERSION cannot be")
	refuses("v0.1.0", "https://localhost:1", "REGISTRY cannot be")
	must(output(t.Context(), "git", "-C", r.checkout, "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "-qm", "second"))
	refuses("v0.9.0", "localhost:1", "is on another commit")
	must(output(t.Context(), "touch", filepath.Join(r.checkout, "new.go")))
	refuses("v0.1.0", "localhost:1", "commit or stash")
}
