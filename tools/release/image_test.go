package main

import (
	"archive/tar"
	"crypto/x509"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAPushedImageHasEachArchitectureItsRootsAndNoRoot(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	r := release{out: t.TempDir(), scratch: t.TempDir(), push: true}
	contents := make([][]binary, 2)
	for i, arch := range []string{"amd64", "arm64"} {
		for _, program := range programs {
			b := binary{program: program, path: filepath.Join(r.scratch, program+arch), arch: arch, version: "v1.2.3+dirty"}
			if err := os.WriteFile(b.path, []byte(program+" for "+arch), 0o600); err != nil {
				t.Fatal(err)
			}
			contents[i] = append(contents[i], b)
		}
	}
	repository := strings.TrimPrefix(server.URL, "http://") + "/offramp"
	if err := r.publish(t.Context(), repository, contents); err != nil {
		t.Fatal(err)
	}

	for _, binaries := range contents {
		b := binaries[0]
		image := must(remote.Image(must(name.NewTag(repository+":v1.2.3_dirty")), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: b.arch})))
		if err := validate.Image(image); err != nil {
			t.Error(err)
		}
		files := map[string][]byte{}
		archive := tar.NewReader(mutate.Extract(image))
		for header, err := archive.Next(); err == nil; header, err = archive.Next() {
			files[header.Name] = must(io.ReadAll(archive))
		}
		if user := must(image.ConfigFile()).Config.User; user != "65532:65532" || string(files["offramp"]) != "offramp for "+b.arch {
			t.Errorf("the %s image runs %q as %q", b.arch, files["offramp"], user)
		}
		if agent := string(files["offramp-agent"]); agent != "offramp-agent for "+b.arch {
			t.Errorf("the %s image has the agent %q", b.arch, agent)
		}
		if !x509.NewCertPool().AppendCertsFromPEM(files["etc/ssl/certs/ca-certificates.crt"]) {
			t.Errorf("the %s image trusts nobody", b.arch)
		}
		if must(image.Digest()) != must(must(imageOf(binaries)).Digest()) {
			t.Errorf("building the %s image again gives another digest", b.arch)
		}
	}
}
