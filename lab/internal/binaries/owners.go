package binaries

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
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

// BalancerController is the AWS Load Balancer Controller.
func BalancerController(ctx context.Context, progress Progress) (Controller, error) {
	const source = "sigs.k8s.io/aws-load-balancer-controller/v3"
	return controllerSource{
		title: "the AWS Load Balancer Controller", tool: "balancercontroller", cache: "balancer-controller", program: "aws-load-balancer-controller",
		module: source, mainPackage: source, definitions: []string{"config/crd/bases/*.yaml"},
	}.build(ctx, progress)
}

// MetadataMock returns the path of amazon-ec2-metadata-mock.
func MetadataMock(ctx context.Context, progress Progress) (string, error) {
	const name = "ec2-metadata-mock"
	dir, err := fromModule(ctx, "metadatamock", "metadata-mock", progress, func(module, dir string) error {
		return buildIn(ctx, progress, module, "github.com/aws/amazon-ec2-metadata-mock/cmd/"+name, filepath.Join(dir, name))
	})
	return filepath.Join(dir, name), err
}

// Moto returns the path of moto_server, installed once from conda-forge.
func Moto(ctx context.Context, progress Progress) (string, error) {
	if _, err := exec.LookPath("micromamba"); err != nil {
		return "", errors.New("moto comes from conda-forge; install micromamba, and put it on PATH")
	}
	dir, err := Conda(ctx, "moto-server-"+motoVersion, progress, "moto="+motoVersion, "flask", "flask-cors", "jsonpath-ng")
	return filepath.Join(dir, "moto_server"), err
}
