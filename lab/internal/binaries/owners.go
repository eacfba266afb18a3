package binaries

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const motoVersion = "5.1.22"

// CloudController returns the path of the AWS cloud controller manager.
func CloudController(ctx context.Context, progress Progress) (string, error) {
	const name = "aws-cloud-controller-manager"
	dir, err := fromModule(ctx, "cloudcontroller", "cloud-controller", progress, func(module, dir string) error {
		progress("Building the AWS cloud controller manager from Go modules, once. On 2 cores this takes many minutes.")
		return buildIn(ctx, progress, module, "k8s.io/cloud-provider-aws/cmd/"+name, filepath.Join(dir, name))
	})
	return filepath.Join(dir, name), err
}

// BalancerControllerFiles are the AWS Load Balancer Controller, and the folder of its CRDs.
type BalancerControllerFiles struct{ Program, Definitions string }

// BalancerController takes both from the controller's Go module.
func BalancerController(ctx context.Context, progress Progress) (BalancerControllerFiles, error) {
	const source = "sigs.k8s.io/aws-load-balancer-controller/v3"
	in := func(dir string) BalancerControllerFiles {
		return BalancerControllerFiles{Program: filepath.Join(dir, "aws-load-balancer-controller"), Definitions: filepath.Join(dir, "definitions")}
	}
	dir, err := fromModule(ctx, "balancercontroller", "balancer-controller", progress, func(module, dir string) error {
		progress("Building the AWS Load Balancer Controller from Go modules, once. On 2 cores this takes many minutes.")
		if err := buildIn(ctx, progress, module, source, in(dir).Program); err != nil {
			return err
		}
		list := exec.CommandContext(ctx, "go", "-C", module, "list", "-m", "-f", "{{.Dir}}", source) //nolint:gosec // a folder of the checkout
		list.Env = append(os.Environ(), "GOWORK=off")
		root, err := list.Output()
		if err != nil {
			return fmt.Errorf("find the source of %s: %w", source, err)
		}
		return os.CopyFS(in(dir).Definitions, os.DirFS(filepath.Join(strings.TrimSpace(string(root)), "config", "crd", "bases")))
	})
	return in(dir), err
}

// MetadataMock returns the path of amazon-ec2-metadata-mock.
func MetadataMock(ctx context.Context, progress Progress) (string, error) {
	const name = "ec2-metadata-mock"
	dir, err := fromModule(ctx, "metadatamock", "metadata-mock", progress, func(module, dir string) error {
		return buildIn(ctx, progress, module, "github.com/aws/amazon-ec2-metadata-mock/cmd/"+name, filepath.Join(dir, name))
	})
	return filepath.Join(dir, name), err
}

// fromModule fills a folder of the cache once for each state of a module under tools.
func fromModule(ctx context.Context, tool, name string, progress Progress, fill func(module, dir string) error) (string, error) {
	checkout, err := Checkout()
	if err != nil {
		return "", err
	}
	module := filepath.Join(checkout, "tools", tool)
	goMod, err := os.ReadFile(filepath.Join(module, "go.mod")) //nolint:gosec // a file of the checkout
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(goMod)
	return once(ctx, fmt.Sprintf("%s-%x", name, sum[:4]), progress, func(dir string) error { return fill(module, dir) })
}

func buildIn(ctx context.Context, progress Progress, module, mainPackage, output string) error {
	return runTool(ctx, progress, "building "+filepath.Base(output), []string{"CGO_ENABLED=0", "GOWORK=off"}, "go", "-C", module,
		"build", "-buildvcs=false", "-ldflags", "-s -w", "-o", output, mainPackage)
}

// Moto returns the path of moto_server, installed once from conda-forge.
func Moto(ctx context.Context, progress Progress) (string, error) {
	if _, err := exec.LookPath("micromamba"); err != nil {
		return "", errors.New("moto comes from conda-forge; install micromamba, and put it on PATH")
	}
	dir, err := Conda(ctx, "moto-server-"+motoVersion, progress, "moto="+motoVersion, "flask", "flask-cors", "jsonpath-ng")
	return filepath.Join(dir, "moto_server"), err
}
