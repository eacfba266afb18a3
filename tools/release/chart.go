package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

// chart packages the chart with a version and an image, and returns the file's name. helm package would record times.
func (r release) chart(version, repository string) (string, error) {
	chartVersion := strings.TrimPrefix(version, "v")
	files, err := filesIn(filepath.Join(r.checkout, "charts", "offramp"), "offramp")
	files = slices.DeleteFunc(files, func(f file) bool { return strings.HasSuffix(f.name, ".gotmpl") })
	replace := func(name, old, with string) {
		i := slices.IndexFunc(files, func(f file) bool { return f.name == "offramp/"+name && bytes.Count(f.content, []byte(old)) == 1 })
		if i < 0 {
			err = errors.Join(err, fmt.Errorf("the chart's %s must have %q once", name, old))
			return
		}
		files[i].content = bytes.Replace(files[i].content, []byte(old), []byte(with), 1)
	}
	replace("Chart.yaml", "\nversion: 0.0.0\nappVersion: dev\n", fmt.Sprintf("\nversion: %q\nappVersion: %q\n", chartVersion, version))
	replace("values.yaml", "\n  repository: offramp\n", fmt.Sprintf("\n  repository: %q\n", repository))
	archive, packErr := tarGz(files...)
	if err = errors.Join(err, packErr); err != nil {
		return "", err
	}
	file := "offramp-" + chartVersion + ".tgz"
	return file, r.write(file, archive)
}

const manifestHeader = `# offramp, with the chart's defaults. It does not start until it has the cluster's name:
#
#   sed 's/clusterName: ""/clusterName: "NAME"/' offramp.yaml | kubectl apply --server-side -f -
#
# Before you delete it, run: offramp cleanup --cluster-name NAME -n offramp --deployment offramp
apiVersion: v1
kind: Namespace
metadata: {name: offramp}
`

// manifest leaves the cluster's name empty, which offramp refuses. With a stand-in for one it would run, and miss things.
func (r release) manifest(ctx context.Context, chart string) ([]byte, error) {
	text, err := output(ctx, r.helm, "template", "offramp", filepath.Join(r.out, chart), "--namespace", "offramp", "--set", "clusterName=unnamed")
	return []byte(manifestHeader + strings.Replace(text, "clusterName: unnamed", `clusterName: ""`, 1)), err
}

func (r release) pushChart(ctx context.Context, chart string, charts name.Repository) error {
	_, err := output(ctx, r.helm, "push", filepath.Join(r.out, chart), "oci://"+charts.Name(), fmt.Sprint("--plain-http=", charts.Scheme() == "http"))
	return err
}
