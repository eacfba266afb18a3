package main

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

func (r release) image(ctx context.Context, reference string) error {
	if _, err := name.NewTag(reference); err != nil {
		return fmt.Errorf("the image cannot be called %q; write REGISTRY/REPOSITORY or REGISTRY/REPOSITORY:TAG", reference)
	}
	if r.push && !strings.Contains(reference, "/") {
		return errors.New("pushing needs a registry; pass IMAGE=REGISTRY/REPOSITORY")
	}
	contents := make([][]binary, len(r.architectures))
	for i, arch := range r.architectures {
		for _, program := range programs {
			b, err := r.build(ctx, program, "linux", arch, filepath.Join(r.scratch, program+"-"+arch))
			if err != nil {
				return err
			}
			contents[i] = append(contents[i], b)
		}
	}
	return r.publish(ctx, reference, contents)
}

// programs are in the image.
var programs = []string{"offramp", "offramp-agent"}

// publish takes the binaries of each architecture.
func (r release) publish(ctx context.Context, reference string, contents [][]binary) error {
	// A tag cannot hold a plus sign. The chart makes the same change.
	tag, err := name.NewTag(reference, name.WithDefaultTag(strings.ReplaceAll(contents[0][0].version, "+", "_")))
	if err != nil {
		return err
	}
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, binaries := range contents {
		image, err := imageOf(binaries)
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: binaries[0].arch}}})
	}
	if err := r.save(index, tag); err != nil {
		return fmt.Errorf("write the image: %w", err)
	}
	if r.push {
		if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
			return fmt.Errorf("push %s: %w", tag.Name(), err)
		}
	}
	digest, err := index.Digest()
	if err == nil {
		fmt.Printf("%s@%s\n", tag.Name(), digest)
	}
	return err
}

// imageOf has no times in it, so the same source gives the same digest.
func imageOf(binaries []binary) (v1.Image, error) {
	contents := []file{
		{name: "etc/", mode: 0o755}, {name: "etc/ssl/", mode: 0o755}, {name: "etc/ssl/certs/", mode: 0o755},
		{"etc/ssl/certs/ca-certificates.crt", 0o644, roots()},
	}
	for _, b := range binaries {
		program, err := os.ReadFile(b.path)
		if err != nil {
			return nil, err
		}
		contents = append(contents, file{b.program, 0o755, program})
	}
	var files bytes.Buffer
	if err := writeTar(&files, contents); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files.Bytes())), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: "linux", Architecture: binaries[0].arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{User: "65532:65532", Entrypoint: []string{"/offramp"}, Labels: map[string]string{"org.opencontainers.image.version": binaries[0].version}},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// roots are Mozilla's, from a pinned module, and not whatever the building machine trusts.
func roots() (all []byte) {
	for root := range bundle.Roots() {
		// A PEM file cannot carry a constraint.
		if root.Constraint == nil {
			all = append(all, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return all
}

// save writes an OCI layout as one tar file.
func (r release) save(index v1.ImageIndex, tag name.Tag) error {
	dir, err := layout.Write(filepath.Join(r.scratch, "layout"), empty.Index)
	if err != nil {
		return err
	}
	// containerd knows the default registry without the "index." that the library adds.
	names := map[string]string{"io.containerd.image.name": strings.Replace(tag.Name(), name.DefaultRegistry, "docker.io", 1), "org.opencontainers.image.ref.name": tag.TagStr()}
	if err := dir.AppendIndex(index, layout.WithAnnotations(names)); err != nil {
		return err
	}
	archive, err := os.Create(filepath.Join(r.out, "offramp-image.tar"))
	if err != nil {
		return err
	}
	files, err := filesIn(string(dir), "")
	return errors.Join(err, writeTar(archive, files), archive.Close())
}
