package binaries

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const motoVersion = "5.1.22"

// CloudController returns the path of the AWS cloud controller manager, built once for each state of tools/cloudcontroller.
func CloudController(ctx context.Context, progress Progress) (string, error) {
	const name = "aws-cloud-controller-manager"
	checkout, err := Checkout()
	if err != nil {
		return "", err
	}
	module := filepath.Join(checkout, "tools", "cloudcontroller")
	goMod, err := os.ReadFile(filepath.Join(module, "go.mod")) //nolint:gosec // a file of the checkout
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(goMod)
	dir, err := once(ctx, fmt.Sprintf("cloud-controller-%x", sum[:4]), progress, func(dir string) error {
		progress("Building the AWS cloud controller manager from Go modules, once. On 2 cores this takes many minutes.")
		return runTool(ctx, progress, "building "+name, []string{"CGO_ENABLED=0", "GOWORK=off"}, "go", "-C", module,
			"build", "-buildvcs=false", "-ldflags", "-s -w", "-o", filepath.Join(dir, name), "k8s.io/cloud-provider-aws/cmd/"+name)
	})
	return filepath.Join(dir, name), err
}

// Moto returns the path of moto_server, installed once from conda-forge.
func Moto(ctx context.Context, progress Progress) (string, error) {
	if _, err := exec.LookPath("micromamba"); err != nil {
		return "", errors.New("moto comes from conda-forge; install micromamba, and put it on PATH")
	}
	dir, err := Conda(ctx, "moto-"+motoVersion, progress, "moto="+motoVersion, "flask", "flask-cors")
	return filepath.Join(dir, "moto_server"), err
}
