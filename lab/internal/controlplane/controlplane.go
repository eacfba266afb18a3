// Package controlplane runs a real Kubernetes control plane on loopback.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

// StartLimit is how long any part of a lab may take to start. It is generous
// because many labs may start at once on a small machine.
const StartLimit = 3 * time.Minute

var controllers = []string{
	"deployment", "replicaset", "daemonset", "statefulset", "job", "ttl-after-finished", "disruption",
	"endpointslice", "garbagecollector", "podgc", "namespace", "serviceaccount", "nodelifecycle",
}

// ControlPlane is etcd, the API server, the controller manager and the scheduler.
type ControlPlane struct {
	// Config and Kubeconfig are an administrator's.
	Config     *rest.Config
	Kubeconfig string
	// CertDir holds tls.crt and tls.key, for any server on 127.0.0.1. CABundle vouches for them.
	CertDir  string
	CABundle []byte

	box       *sandbox.Sandbox
	programs  binaries.ControlPlane
	address   string
	tokens    map[string]string
	processes []*sandbox.Process
}

// Start starts etcd and the API server, which run until ctx or the sandbox ends.
func Start(ctx context.Context, box *sandbox.Sandbox, programs binaries.ControlPlane) (*ControlPlane, error) {
	addresses, err := box.Addresses(ctx, 3)
	if err != nil {
		return nil, err
	}
	c := &ControlPlane{box: box, programs: programs, address: addresses[0]}
	if err := c.writeCredentials(); err != nil {
		return nil, fmt.Errorf("write the control plane's credentials: %w", err)
	}
	if c.Kubeconfig, err = c.WriteKubeconfig("admin", c.tokens[admin]); err != nil {
		return nil, err
	}
	c.Config = &rest.Config{
		Host: "https://" + c.address, BearerToken: c.tokens[admin], QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.CABundle},
		WarningHandler:  rest.NoWarnings{},
	}
	if err := c.startEtcd(ctx, addresses[1], addresses[2]); err != nil {
		return nil, err
	}
	return c, c.startAPIServer(ctx, addresses[1])
}

func (c *ControlPlane) startEtcd(ctx context.Context, clients, peers string) error {
	etcd, err := c.start(ctx, "etcd", c.programs.Etcd,
		"--data-dir="+c.box.Path("etcd"), "--unsafe-no-fsync", "--logger=zap", "--log-level=warn",
		"--listen-client-urls=http://"+clients, "--advertise-client-urls=http://"+clients,
		"--listen-peer-urls=http://"+peers, "--initial-advertise-peer-urls=http://"+peers, "--initial-cluster=default=http://"+peers)
	if err != nil {
		return err
	}
	return etcd.Await(ctx, StartLimit, func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", clients)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func (c *ControlPlane) startAPIServer(ctx context.Context, etcd string) error {
	host, port, _ := net.SplitHostPort(c.address)
	server, err := c.start(ctx, "kube-apiserver", c.programs.APIServer,
		"--etcd-servers=http://"+etcd, "--bind-address="+host, "--secure-port="+port,
		"--advertise-address="+host, "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/16",
		"--tls-cert-file="+c.box.Path(certFile), "--tls-private-key-file="+c.box.Path(keyFile),
		"--token-auth-file="+c.box.Path(tokensFile), "--authorization-mode=Node,RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file="+c.box.Path(signingKeyFile), "--service-account-signing-key-file="+c.box.Path(signingKeyFile),
		// Simulated nodes are Ready from the moment they register.
		"--disable-admission-plugins=TaintNodesByCondition",
		"--allow-privileged", "--profiling=false")
	if err != nil {
		return err
	}
	clientset, err := kubernetes.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	return server.Await(ctx, StartLimit, func(ctx context.Context) error {
		return clientset.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
}

// StartControllers starts the controller manager and the scheduler. Install
// CRDs first: the garbage collector looks for new kinds only every 30 s.
func (c *ControlPlane) StartControllers(ctx context.Context) error {
	return errors.Join(
		c.startClient(ctx, controllerManager, c.programs.ControllerManager,
			"--use-service-account-credentials", "--controllers="+strings.Join(controllers, ","), "--kube-api-qps=100", "--kube-api-burst=200",
			// Simulated kubelets send no heartbeats.
			"--node-monitor-grace-period=1000h"),
		c.startClient(ctx, scheduler, c.programs.Scheduler),
	)
}

func (c *ControlPlane) startClient(ctx context.Context, user, program string, args ...string) error {
	name := strings.TrimPrefix(user, "system:")
	kubeconfig, err := c.WriteKubeconfig(name, c.tokens[user])
	if err != nil {
		return err
	}
	_, err = c.start(ctx, name, program, append(args, "--kubeconfig="+kubeconfig, "--leader-elect=false", "--secure-port=0")...)
	return err
}

func (c *ControlPlane) start(ctx context.Context, name, program string, args ...string) (*sandbox.Process, error) {
	cmd := c.box.Command(ctx, program, args...)
	// Nothing is inherited, since etcd takes settings from its environment. Less
	// garbage collection takes a good part off the API server's start.
	cmd.Env = []string{"GOGC=300", "ETCD_UNSUPPORTED_ARCH=arm64"}
	process, err := c.box.Start(name, cmd)
	if err == nil {
		c.processes = append(c.processes, process)
	}
	return process, err
}

// Err says which programs have ended, if any.
func (c *ControlPlane) Err() error {
	var errs []error
	for _, process := range c.processes {
		errs = append(errs, process.Err())
	}
	return errors.Join(errs...)
}

// Kubectl runs the real kubectl as an administrator, and returns all that it printed.
func (c *ControlPlane) Kubectl(ctx context.Context, args ...string) (string, error) {
	return c.kubectl(ctx, "", args)
}

// Apply runs kubectl apply on a manifest.
func (c *ControlPlane) Apply(ctx context.Context, manifest string) error {
	_, err := c.kubectl(ctx, manifest, []string{"apply", "--server-side", "--filename=-"})
	return err
}

func (c *ControlPlane) kubectl(ctx context.Context, input string, args []string) (string, error) {
	cmd := c.box.Command(ctx, c.programs.Kubectl, args...)
	cmd.Env = []string{"KUBECONFIG=" + c.Kubeconfig, "HOME=" + c.box.Path(), "PATH=" + os.Getenv("PATH")}
	cmd.Stdin = strings.NewReader(input)
	started := time.Now()
	raw, err := cmd.CombinedOutput()
	output, command := strings.TrimSpace(string(raw)), "kubectl "+strings.Join(args, " ")
	if log, logErr := c.box.OpenLog("kubectl"); logErr == nil {
		_, _ = fmt.Fprintf(log, "%s $ %s\n%s\n", started.Format(time.StampMilli), command, output)
		_ = log.Close()
	}
	if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return output, fmt.Errorf("%s: %w: %s", command, err, output[strings.LastIndexByte(output, '\n')+1:])
	}
	return output, nil
}
