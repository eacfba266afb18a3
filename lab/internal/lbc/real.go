package lbc

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"sync/atomic"

	"k8s.io/client-go/util/cert"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/controlplane"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

// Real is the AWS Load Balancer Controller itself. Only its webhooks for readiness gates and for a binding's defaults
// are registered, so it takes only Services that ask for it. Their server listens on every address, and no flag
// changes that: run it only in a network namespace of the lab's own.
type Real struct {
	*Bindings
	program binaries.Controller
	box     *sandbox.Sandbox
	plane   *controlplane.ControlPlane
	process atomic.Pointer[sandbox.Process]
}

// NewReal starts nothing: the program cannot run without its CRDs.
func NewReal(config Config, program binaries.Controller, box *sandbox.Sandbox, plane *controlplane.ControlPlane) *Real {
	return &Real{Bindings: newBindings(config), program: program, box: box, plane: plane}
}

// Install applies the controller's own CRDs, and runs it against the stand-in until ctx or the sandbox ends.
func (r *Real) Install(ctx context.Context) error {
	if _, err := r.plane.Kubectl(ctx, "apply", "--server-side", "--filename", r.program.Definitions); err != nil {
		return err
	}
	if _, err := r.plane.Kubectl(ctx, "wait", "--for=condition=Established", "--filename", r.program.Definitions); err != nil {
		return err
	}
	if err := r.watch(ctx); err != nil {
		return err
	}
	certificate, key, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
	if err != nil {
		return err
	}
	_, certErr := r.box.Write("balancer-controller/tls.crt", certificate)
	_, keyErr := r.box.Write("balancer-controller/tls.key", key)
	addresses, err := r.box.Addresses(ctx, 1)
	if err := errors.Join(certErr, keyErr, err); err != nil {
		return err
	}
	_, webhookPort, _ := net.SplitHostPort(addresses[0])
	// With a Region and a VPC it needs no instance metadata.
	cmd := r.box.Command(ctx, r.program.Program,
		"--kubeconfig="+r.plane.Kubeconfig, "--cluster-name="+r.config.ClusterName, "--aws-region="+cloud.Region, "--aws-vpc-id="+cloud.VPC,
		"--webhook-cert-dir="+r.box.Path("balancer-controller"), "--webhook-bind-port="+webhookPort,
		"--metrics-bind-addr=0", "--health-probe-bind-addr=0", "--enable-leader-election=false",
		"--enable-waf=false", "--enable-wafv2=false", "--enable-shield=false")
	cmd.Env = r.config.Cloud.OwnerEnv()
	process, err := r.box.Start("balancer-controller", cmd)
	if r.process.Store(process); err != nil {
		return err
	}
	err = process.Await(ctx, controlplane.StartLimit, func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", "localhost:"+webhookPort)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	manifest, writeErr := r.box.Write("balancer-controller/webhooks.yaml", fmt.Appendf(nil, webhooks, webhookPort, base64.StdEncoding.EncodeToString(certificate)))
	if err = errors.Join(err, writeErr); err == nil {
		_, err = r.plane.Kubectl(ctx, "apply", "--filename", manifest)
	}
	return err
}

const webhooks = `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: aws-load-balancer-webhook}
webhooks:
  - name: mpod.elbv2.k8s.aws
    clientConfig: {url: "https://localhost:%[1]s/mutate-v1-pod", caBundle: %[2]s}
    admissionReviewVersions: [v1]
    sideEffects: None
    namespaceSelector: {matchLabels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  - name: mtargetgroupbinding.elbv2.k8s.aws
    clientConfig: {url: "https://localhost:%[1]s/mutate-elbv2-k8s-aws-v1beta1-targetgroupbinding", caBundle: %[2]s}
    admissionReviewVersions: [v1]
    sideEffects: None
    rules: [{apiGroups: [elbv2.k8s.aws], apiVersions: [v1beta1], operations: [CREATE], resources: [targetgroupbindings]}]
`

// Err is nil unless the process has ended.
func (r *Real) Err() error {
	if process := r.process.Load(); process != nil {
		return process.Err()
	}
	return nil
}
