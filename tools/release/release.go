package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

// A later major version would need another module path.
var versionText = regexp.MustCompile(`^v[01]\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[a-z]+(\.[1-9][0-9]*)?)?$`)

// release writes everything into a folder named after the version. Nothing is pushed before the rest has been built.
func (r release) release(ctx context.Context, version, registry string) error {
	if !versionText.MatchString(version) {
		return fmt.Errorf("VERSION cannot be %q; write one such as v0.1.0 or v0.2.0-rc.1", version)
	}
	registry = strings.TrimSuffix(registry, "/")
	charts, err := name.NewRepository(registry+"/charts", name.StrictValidation)
	if err != nil {
		return fmt.Errorf("REGISTRY cannot be %q; write HOST or HOST/PATH, in lower case and with no scheme", registry)
	}
	if r.checkout, err = r.tagged(ctx, version); err != nil {
		return err
	}
	r.out = filepath.Join(r.out, version)
	if err := os.MkdirAll(r.out, 0o750); err != nil {
		return err
	}
	names, err := r.downloads(ctx, version)
	if err != nil {
		return err
	}
	chart, err := r.chart(version, registry+"/offramp")
	if err != nil {
		return err
	}
	manifest, err := r.manifest(ctx, chart)
	if err := errors.Join(err, r.write("offramp.yaml", manifest)); err != nil {
		return err
	}
	// The image goes first, so that no chart names one that is missing.
	if err := r.image(ctx, registry+"/offramp"); err != nil {
		return err
	}
	if r.push {
		if err := r.pushChart(ctx, chart, charts); err != nil {
			return err
		}
	}
	return r.writeSums(append(names, chart, "offramp.yaml", "offramp-image.tar"))
}

// tagged returns a clone of the checkout's commit, with the version as its only tag. Go then records that version, as
// it does for go install.
func (r release) tagged(ctx context.Context, version string) (string, error) {
	git := func(args ...string) (string, error) {
		return output(ctx, "git", append([]string{"-C", r.checkout}, args...)...)
	}
	head, err := git("rev-parse", "HEAD")
	changes, statusErr := git("status", "--porcelain")
	tag, _ := git("rev-parse", "--verify", "refs/tags/"+version+"^{commit}")
	switch err = errors.Join(err, statusErr); {
	case err != nil:
		return "", err
	case changes != "":
		return "", errors.New("a release is built from a commit; commit or stash your changes")
	case tag != "" && tag != head:
		return "", fmt.Errorf("the tag %s is on another commit; check it out, or give a new VERSION", version)
	}
	clone := filepath.Join(r.scratch, "offramp")
	if _, err := git("clone", "--quiet", "--no-tags", "--config", "core.autocrlf=false", ".", clone); err != nil {
		return "", err
	}
	_, err = git("-C", clone, "update-ref", "refs/tags/"+version, "HEAD")
	return clone, err
}

// downloads writes an archive of each binary, and what describes them. It returns the files' names.
func (r release) downloads(ctx context.Context, version string) (names []string, err error) {
	binaries, err := r.commands(ctx, r.scratch)
	if err != nil {
		return nil, err
	}
	plugin := krewHeader(version)
	for _, b := range binaries {
		if b.version != version {
			return nil, fmt.Errorf("%s has the version %s", filepath.Base(b.path), b.version)
		}
		program, err := os.ReadFile(b.path)
		archive, packErr := tarGz(file{"offramp", 0o755, program})
		name := filepath.Base(b.path) + ".tar.gz"
		if err := errors.Join(err, packErr, r.write(name, archive)); err != nil {
			return nil, err
		}
		names, plugin = append(names, name), plugin+krewPlatform(b, name, archive)
	}
	agent, err := r.build(ctx, "offramp-agent", "linux", r.architectures[0], filepath.Join(r.scratch, "offramp-agent"))
	if err != nil {
		return nil, err
	}
	sbom, err := billOfMaterials(append(binaries, agent))
	return append(names, "krew.yaml", "sbom.cdx.json"), errors.Join(err, r.write("krew.yaml", []byte(plugin)), r.write("sbom.cdx.json", sbom))
}
